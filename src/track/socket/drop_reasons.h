/* drop_reasons.h - the kernel's reasons for a drop, for inquiry.c. */
#pragma once

#include "track/socket/inquiry.h"

/* Reads their numbers from the kernel's types, and tells the BPF half which ones matter. */
void drop_reasons_configure(struct inquiry *q);
