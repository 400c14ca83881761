/* Linked only into the static program, which cannot load the name services of another C library. */
#include "system/users.h"

#include <nss.h>

__attribute__((constructor)) static void choose_name_services(void)
{
	__nss_configure_lookup("passwd", "files");
	__nss_configure_lookup("group", "files");
	__nss_configure_lookup("initgroups", "files");
	users_getent = "/usr/bin/getent";
}
