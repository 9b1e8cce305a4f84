/* Finds the Python files of a project on this machine. Each function returns paths from the folder,
 * and adds a sentence to the limits if it had to stop early. */
#pragma once

#include <glib.h>

/* All in the folder and below it, less installed packages. They are chosen from `listed`, unless
 * that is NULL. */
GPtrArray *python_files_in(const char *folder, const GPtrArray *listed, GPtrArray *limits);

/* Those in the root that the script imports, directly or not; of a package, all. */
GPtrArray *python_files_imported(const char *folder, const char *script, const char *root,
                                 GPtrArray *limits);
