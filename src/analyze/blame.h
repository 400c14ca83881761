/* blame.h - why a process exited with failure, as far as its `exit` fact shows. */
#pragma once

#include "fact/fact.h"

enum blame {
	BLAME_NOTHING,
	BLAME_MISS, /* the last file that it did not find */
	BLAME_REFUSAL,
	BLAME_ERROR, /* any other failed call */ /* the last call that it was refused */
};

enum blame blame_exit(const struct fact *exit);
