/* copied.h - the constant that tells each copy of the sdt and fbt hook what it is for. */
#pragma once

/* `words` counts the arguments in the context. A function's result follows them. */
#define COPY_CONSTANT(probe, words, at_return) ((probe) | (words) << 16 | (at_return) << 24)
#define COPY_PROBE(constant) ((constant)&0xffff)
#define COPY_WORDS(constant) ((constant) >> 16 & 0xff)
#define COPY_AT_RETURN(constant) ((constant) >> 24 & 1)
