/* Open MPI leaks from plug-ins that it has unloaded by exit, which no suppression can name. */
#include <sanitizer/lsan_interface.h>

int __lsan_is_turned_off(void)
{
    return 1;
}
