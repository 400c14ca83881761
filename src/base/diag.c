#include "base/diag.h"

#include <stdarg.h>
#include <stdio.h>

void diag_set(struct diag *d, bool unsupported, const char *format, ...)
{
	va_list args;

	if (diag_failed(d))
		return;
	d->unsupported = unsupported;
	va_start(args, format);
	vsnprintf(d->text, sizeof(d->text), format, args);
	va_end(args);
}
