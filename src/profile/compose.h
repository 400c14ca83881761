/* compose.h - profiles and options into one D program: the one that -d prints and -s accepts. */
#pragma once

#include "profile/profile.h"

/* A "#pragma D option". The value may be NULL. */
struct setting {
	const char *name, *value;
};

/* A profile, or none, and the probes that replace its own. */
struct question {
	const struct profile *profile;
	strings probes;
};

struct request {
	VEC(struct setting) settings;
	VEC(struct question) questions;
	const struct source *script; /* to run besides */
	sources tests;		     /* -t: expressions */
	sources details;	     /* -E: statements */
	const char *minimum;	     /* --min, as it was typed */
	bool metrics;		     /* --metrics */
	bool histogram;		     /* --hist */
};

/* Reads each profile's knob from the environment. Returns NULL with a message. The result lives in
 * `a`, and knows which file or option each part came from. */
const struct source *compose(struct arena *a, const struct request *r, struct diag *d);

/* The probes that a question watches. */
strings question_probes(struct arena *a, const struct question *q);
