/* cloned.h - the constant that tells each clone of the sdt and fbt hook what it is for. */
#pragma once

/* `words` counts the arguments in the context. A function's result follows them. */
#define CLONE_CONSTANT(probe, words, at_return) ((probe) | (words) << 16 | (at_return) << 24)
#define CLONE_PROBE(constant) ((constant)&0xffff)
#define CLONE_WORDS(constant) ((constant) >> 16 & 0xff)
#define CLONE_AT_RETURN(constant) ((constant) >> 24 & 1)
