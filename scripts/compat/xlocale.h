/* For a server that was configured with an older glibc, whose headers ask for this one. */
#include <locale.h>
