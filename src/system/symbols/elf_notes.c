#include "system/symbols/elf_notes.h"

#include "system/subprocess.h"
#include "system/symbols/elf.h"

#include <gelf.h>

#define NT_STAPSDT 3
#define ADDRESSES 3 /* that start a note: of the probe, of a section and of the semaphore */
#define MOST_PLACES 65536

static uint64_t file_offset(Elf *elf, uint64_t address)
{
	GElf_Phdr p;

	for (int i = 0; gelf_getphdr(elf, i, &p); i++)
		if (p.p_type == PT_LOAD && address - p.p_vaddr < p.p_filesz)
			return address - p.p_vaddr + p.p_offset;
	return 0;
}

/* For each probe: its offset, and its provider and name, each with a NUL. */
static void add_notes(Elf *elf, Elf_Data *data, struct buf *out)
{
	size_t name, body, start = ADDRESSES * sizeof(uint64_t);
	GElf_Nhdr h;

	for (size_t at = 0; data && (at = gelf_getnote(data, at, &h, &name, &body));) {
		const char *bytes = data->d_buf, *text = bytes + body + start;
		uint64_t address;

		if (h.n_type != NT_STAPSDT || h.n_namesz != sizeof("stapsdt") ||
		    memcmp(bytes + name, "stapsdt", h.n_namesz) != 0 || h.n_descsz <= start)
			continue;

		size_t room = h.n_descsz - start, length = strnlen(text, room) + 1;

		length += length < room ? strnlen(text + length, room - length) + 1 : 1;
		if (length > room)
			continue;
		memcpy(&address, bytes + body, sizeof(address));
		address = file_offset(elf, address);
		buf_add(out, &address, sizeof(address));
		buf_add(out, text, length);
	}
}

/* libbpf takes only files of its own word size. */
static void read_notes(const void *path, struct buf *out)
{
	int fd = elf_open_confined(path);
	Elf *elf = fd >= 0 && elf_version(EV_CURRENT) ? elf_begin(fd, ELF_C_READ_MMAP, NULL) : NULL;
	GElf_Shdr h;

	for (Elf_Scn *s = NULL; gelf_getclass(elf) == ELFCLASS64 && (s = elf_nextscn(elf, s));)
		if (gelf_getshdr(s, &h) && h.sh_type == SHT_NOTE)
			add_notes(elf, elf_getdata(s, NULL), out);
}

elf_static_probes elf_read_static_probes(struct arena *a, const char *path)
{
	CLEANUP(buf_free) struct buf answer = { 0 };
	elf_static_probes all = { 0 };

	if (subprocess_output(read_notes, path, &answer) != 0)
		return all;

	size_t size = answer.length;

	buf_fill(&answer, 0, 2); /* so that both strings end, whatever the child has sent */
	for (size_t at = 0; at + sizeof(uint64_t) < size && all.count < MOST_PLACES;) {
		struct elf_static_probe one;

		memcpy(&one.offset, answer.data + at, sizeof(one.offset));
		at += sizeof(one.offset);
		one.provider = arena_printf(a, "%s", answer.data + at);
		at += strlen(one.provider) + 1;
		one.name = arena_printf(a, "%s", answer.data + at);
		at += strlen(one.name) + 1;
		vec_push(a, &all, one);
	}
	return all;
}
