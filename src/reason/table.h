/* table.h - which failures have a reason, and who explains them. */
#pragma once

#include "reason/reason.h"

/* What the hook is to take of which failures. */
void reasons_describe(struct dw_snapshot_settings *out);

/* Leaves the text empty if nothing in the state accounts for the error. */
void reason_find(const struct dw_snapshot *s, struct reason *out);
