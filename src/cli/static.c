/* Linked only into the static program, which cannot load the name services of another C library. */
#include "system/users.h"

#include <elfutils/version.h>
#include <nss.h>

__attribute__((constructor)) static void choose_name_services(void)
{
	__nss_configure_lookup("passwd", "files");
	__nss_configure_lookup("group", "files");
	__nss_configure_lookup("initgroups", "files");
	users_getent = "/usr/bin/getent";
}

/* The libelf.a of elfutils 0.192, which Debian 13 has, calls these two but leaves them out. They
 * set up and free a tree that only elf_getdata_rawchunk() uses, and nothing here calls that. */
#if _ELFUTILS_VERSION == 192
void eu_search_tree_init(void *tree);
void eu_search_tree_fini(void *tree, void (*free_node)(void *));

void eu_search_tree_init(void *tree)
{
}

void eu_search_tree_fini(void *tree, void (*free_node)(void *))
{
}
#endif
