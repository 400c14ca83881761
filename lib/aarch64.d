/* The indexes of uregs[], and what else depends on the architecture. Register xN
 * is at index N. */

weak inline int R_R0 = 0;
weak inline int R_R1 = 1;
weak inline int R_FP = 29;
weak inline int R_LR = 30;
weak inline int R_SP = 31;
weak inline int R_PC = 32;
weak inline int R_PS = 33;

/* The size of the running process's pointers: 0x10 is the 32-bit mode. */
weak inline int user_word = uregs[R_PS] & 0x10 ? 4 : 8;
weak inline uint64_t entry_return_address = uregs[user_word == 4 ? 14 : R_LR];
