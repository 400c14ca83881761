#include "d/routine.h"

#include "base/util.h"

static const struct {
	const char *name;
	unsigned traits;
} routines[] = {
	{ "dw_basename", ROUTINE_PICKS_TEXT },
	{ "dw_char_at", ROUTINE_PICKS_TEXT },
	{ "dw_cleanpath", ROUTINE_PICKS_TEXT | ROUTINE_EXTRA },
	{ "dw_dirname", ROUTINE_PICKS_TEXT },
	{ "dw_exit", ROUTINE_HAS_EFFECT },
	{ "dw_frame_chain", ROUTINE_EXTRA },
	{ "dw_json", ROUTINE_PICKS_TEXT | ROUTINE_EXTRA },
	{ "dw_kernel_frames", ROUTINE_EXTRA },
	{ "dw_kernel_stack", ROUTINE_KERNEL_STACK },
	{ "dw_lltostr", ROUTINE_PICKS_TEXT },
	{ "dw_rand", ROUTINE_HAS_EFFECT },
	{ "dw_strchr", ROUTINE_PICKS_TEXT },
	{ "dw_strcmp", ROUTINE_COMPARES },
	{ "dw_strjoin", ROUTINE_PICKS_TEXT | ROUTINE_JOINS },
	{ "dw_strrchr", ROUTINE_PICKS_TEXT },
	{ "dw_strstr", ROUTINE_PICKS_TEXT },
	{ "dw_strtok", ROUTINE_PICKS_TEXT | ROUTINE_HAS_EFFECT | ROUTINE_EXTRA },
	{ "dw_strtoll", ROUTINE_EXTRA },
	{ "dw_substr", ROUTINE_PICKS_TEXT },
	{ "dw_tolower", ROUTINE_PICKS_TEXT },
	{ "dw_toupper", ROUTINE_PICKS_TEXT },
	{ "dw_user_stack", ROUTINE_USER_STACK },
};

unsigned routine_traits(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(routines); i++)
		if (streq(routines[i].name, name))
			return routines[i].traits;
	return 0;
}
