/* providers.h - every provider. The build makes this list from the one in meson.build. */
#pragma once

#include "load/provider.h"

extern const struct provider *const providers[]; /* ends with NULL */
