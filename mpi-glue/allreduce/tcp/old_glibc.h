/*
 * Binds gpurun-nccl to symbol versions that glibc 2.17 has, so that a copy built on a new system
 * starts in an old image. Included ahead of every file.
 */
#pragma once

#ifdef __x86_64__
#define OLDEST_GLIBC "GLIBC_2.2.5"
#else
#define OLDEST_GLIBC "GLIBC_2.17"
#endif

#define BIND_OLD(name, symbol) __asm__(".symver " #name "," #symbol "@" OLDEST_GLIBC)

BIND_OLD(dlerror, dlerror);
BIND_OLD(dlopen, dlopen);
BIND_OLD(dlsym, dlsym);
BIND_OLD(glob64, glob64);
BIND_OLD(pthread_create, pthread_create);
BIND_OLD(pthread_detach, pthread_detach);
/* From 2.38 the headers rename these, to accept binary numbers. */
BIND_OLD(__isoc23_strtol, strtol);
BIND_OLD(__isoc23_strtoll, strtoll);
BIND_OLD(__isoc23_strtoul, strtoul);
