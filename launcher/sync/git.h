/* Asks git which files of the current folder are not ignored. */
#pragma once

#include <glib.h>

#define IGNORE_FILE ".gpurunignore"

/* The paths that git would show, tracked or not, with those of submodules and of repositories
 * inside, less what an IGNORE_FILE names. The folder need not be a checkout. A path may be there
 * twice, and need not exist. Git's warnings are appended to `warnings`. It blocks. */
GPtrArray *git_list_files(GString *warnings, GError **error);
