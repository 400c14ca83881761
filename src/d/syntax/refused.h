/* refused.h - the parts of DTrace's D that dwatch leaves out. */
#pragma once

enum refused_kind {
	REFUSED_FUNCTION,
	REFUSED_VARIABLE,
	REFUSED_DECLARATION,
	REFUSED_OPTION,
};

/* What to do instead, or NULL if DTrace has no such thing either. */
const char *refusal_advice(enum refused_kind kind, const char *name);
