/* calls.h - the table of system calls, for any provider that hooks them. */
#pragma once

#include "load/provider.h"
#include "hook/call_table.h"

const struct dw_calls *calls_table(void);

/* The id of a call, or -1. */
int calls_find(const char *name);

/* The other names that people know a call of calls_table() by, separated by spaces; or NULL. */
const char *calls_aliases(unsigned id);

/* The call that most programs make for the function of this name, if that is another; or NULL. */
const char *calls_made_instead(const char *name);

/* Whether a call's name is only its number, since it is newer than this table. */
bool calls_is_unnamed(unsigned id);

/* For a BPF half that includes call.bpf.h: gives it the table and, if it looks at the return of
 * a successful exec, the hook that this needs. */
void calls_configure(struct hooks *h, bool sees_exec_return);

/* callname, callpath, callarg0 and their kin: for `more` in a list. */
extern const struct probe_value call_values[];
