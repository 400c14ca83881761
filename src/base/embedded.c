#include "base/embedded.h"

#include "base/util.h"

#include <endian.h>
#include <zlib.h>

#define GZIP_HEADER 16 /* added to zlib's windowBits, it selects the gzip format */

const struct embedded *embedded_find(const struct embedded *list, const char *name)
{
	for (; list->name; list++)
		if (streq(list->name, name))
			return list;
	return NULL;
}

void *embedded_inflate(const struct embedded *e, size_t *size)
{
	uint32_t last_word;

	memcpy(&last_word, e->end - sizeof(last_word), sizeof(last_word));
	*size = le32toh(last_word);

	void *content = malloc(*size);
	z_stream z = { .next_in = (Bytef *)e->start,
		       .avail_in = (uInt)(e->end - e->start),
		       .next_out = content,
		       .avail_out = (uInt)*size };
	bool is_whole = content && inflateInit2(&z, MAX_WBITS + GZIP_HEADER) == Z_OK &&
			inflateValidate(&z, false) == Z_OK && inflate(&z, Z_FINISH) == Z_STREAM_END;

	inflateEnd(&z);
	if (is_whole)
		return content;
	free(content);
	return NULL;
}
