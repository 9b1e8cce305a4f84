/* The start-up code asks for the __libc_start_main of glibc 2.34, and the linker sends it here. The
 * older one differs only in running no constructors when INIT is null, and this program has none.
 */
#include "old_glibc.h"

typedef int start_function(void *main, int argc, char **argv, void *init, void *fini,
                           void *loader_fini, void *stack_end);

start_function old_start_main;
BIND_OLD(old_start_main, __libc_start_main);

start_function new_start_main __asm__("__wrap___libc_start_main");

int new_start_main(void *main, int argc, char **argv, void *init, void *fini, void *loader_fini,
                   void *stack_end)
{
    return old_start_main(main, argc, argv, init, fini, loader_fini, stack_end);
}
