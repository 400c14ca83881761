/* namei.h - what the two halves of the namei provider agree on. */
#pragma once

enum namei_probe {
	NAMEI_ENTRY,
	NAMEI_RETURN
};

/* The words of struct dw_fire's `arg`, besides those of a call. */
enum {
	NAMEI_ARG_ERROR,
	NAMEI_ARG_NO_INTERPRETER,
	NAMEI_ARG_BY_IO_URING,
	NAMEI_ARG_REQUEST, /* the address of a struct request, for io_uring */
};
