/* Linked only into the static program, which cannot load the name services of another C library. */
#include <nss.h>

__attribute__((constructor)) static void take_names_from_etc(void)
{
	__nss_configure_lookup("passwd", "files");
	__nss_configure_lookup("group", "files");
	__nss_configure_lookup("initgroups", "files");
}
