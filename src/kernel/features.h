/* features.h - whether this kernel can run dwatch at all. */
#pragma once

#include "base/diag.h"

/* Tries what every trace needs, and fails with the cause and the remedy if the kernel lacks it. The
 * version number is never asked, since vendors backport. Call it with the privileges for tracing.
 */
int features_check(struct diag *d);
