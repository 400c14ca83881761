/* deferred.h - the D functions whose text is made in user space, when it is printed. */
#pragma once

#include "d/function.h"

/* What their `render` adds is escaped afterwards. */
extern const struct function deferred_functions[];

/* From now on a symbol reads module`name, and sym() and usym() leave out the offset. */
void deferred_spell_as_dtrace(bool is_dtrace);
