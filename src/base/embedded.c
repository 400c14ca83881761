#include "base/embedded.h"

#include "base/util.h"

#include <zstd.h>

const struct embedded *embedded_find(const struct embedded *list, const char *name)
{
	for (; list->name; list++)
		if (streq(list->name, name))
			return list;
	return NULL;
}

void *embedded_unpack(const struct embedded *e, const void *dictionary, size_t dictionary_size,
		      size_t *size)
{
	size_t packed = (size_t)(e->end - e->start);

	*size = ZSTD_getFrameContentSize(e->start, packed);

	ZSTD_DCtx *z = ZSTD_createDCtx();
	void *content = z ? malloc(*size) : NULL;

	if (content && ZSTD_decompress_usingDict(z, content, *size, e->start, packed, dictionary,
						 dictionary_size) != *size) {
		free(content);
		content = NULL;
	}
	ZSTD_freeDCtx(z);
	return content;
}
