/* What a C QFunction needs. There is no library to link with. */
#include "ceed/types.h"
