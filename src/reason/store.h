/* store.h - keeps the latest snapshots of failed calls, and explains one when it is asked for. */
#pragma once

#include "reason/reason.h"

/* Returns false if the message is no snapshot. It can be called while one is being explained. */
bool reasons_take(const struct dw_header *message);

/* Not escaped, and valid until the next call. "" if there is no reason, and NULL if there was no
 * time to find one. */
const char *reason_text(uint64_t id);

struct holder reason_holder(uint64_t id);

void reasons_free(void);
