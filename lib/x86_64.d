/* The indexes of uregs[], and what else depends on the architecture. */

weak inline int R_R15 = 0;
weak inline int R_R14 = 1;
weak inline int R_R13 = 2;
weak inline int R_R12 = 3;
weak inline int R_RBP = 4;
weak inline int R_RBX = 5;
weak inline int R_R11 = 6;
weak inline int R_R10 = 7;
weak inline int R_R9 = 8;
weak inline int R_R8 = 9;
weak inline int R_RAX = 10;
weak inline int R_RCX = 11;
weak inline int R_RDX = 12;
weak inline int R_RSI = 13;
weak inline int R_RDI = 14;
weak inline int R_RIP = 16;
weak inline int R_CS = 17;
weak inline int R_RFL = 18;
weak inline int R_RSP = 19;
weak inline int R_SS = 20;

weak inline int R_EAX = R_RAX;
weak inline int R_EBX = R_RBX;
weak inline int R_ECX = R_RCX;
weak inline int R_EDX = R_RDX;
weak inline int R_ESI = R_RSI;
weak inline int R_EDI = R_RDI;
weak inline int R_EBP = R_RBP;
weak inline int R_ESP = R_RSP;
weak inline int R_EIP = R_RIP;
weak inline int R_EFL = R_RFL;

weak inline int R_PC = R_RIP;
weak inline int R_SP = R_RSP;
weak inline int R_FP = R_RBP;
weak inline int R_PS = R_RFL;
weak inline int R_R0 = R_RAX;
weak inline int R_R1 = R_RDX;

/* The size of the running process's pointers: 0x23 is the 32-bit segment. */
weak inline int user_word = (uregs[R_CS] & 0xffff) == 0x23 ? 4 : 8;
weak inline uint64_t entry_return_address = user_word == 4 ?
	*(uint32_t *)copyin(uregs[R_SP], 4) : *(uint64_t *)copyin(uregs[R_SP], 8);
