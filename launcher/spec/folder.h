/* Where the launching machine's folders are on a host. */
#pragma once

#include "launcher/spec/spec.h"

/* The absolute path of --workdir, or else of the current folder. */
char *folder_of_job(const JobSpec *spec);

/* Where a folder of ours belongs on a host with this home, which may be NULL: one under our home
 * has the same place under that home, and any other keeps its path. */
char *folder_on_host(const char *folder, const char *host_home);

/* The path that it has once the folder `from` has become `to`; NULL if it is not in that folder. */
char *folder_move_path(const char *path, const char *from, const char *to);

/* Whether it is our home itself. Every host has a home, so in a container that one is used only if
 * --workdir asks for it: else a launch from our home would never start in the image's folder. */
bool folder_is_home(const char *folder);
