/* route.h - the route or the routing rule that forbids an address. */
#pragma once

#include "base/util.h"

struct route_question {
	uint32_t address[4];
	int version;
	int error;	  /* with which a call has failed */
	char answer[160]; /* such as: the route "prohibit 192.0.2.0/24" */
};

/* Leaves the answer empty if there is none, or the namespace cannot be entered. */
void route_find_refusal(uint32_t netns, struct route_question *q);
