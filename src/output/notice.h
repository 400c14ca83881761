/* notice.h - INFO and WARN lines, on stderr. */
#pragma once

#include "base/util.h"

void notice_configure(bool quiet, bool colour);
void notice_info(const char *format, ...) PRINTF_LIKE(1, 2);
void notice_warn(const char *format, ...) PRINTF_LIKE(1, 2); /* even when quiet */
