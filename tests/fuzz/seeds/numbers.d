typedef unsigned short port_t;
enum colour { RED, GREEN = 5 };
inline int LIMIT = (1 << 4) / 3 % 2 - 'a';
inline string side[int n] = n < 0 ? "below" : "above";
int row[8];
this char small[4];
BEGIN { x = -0x7fffffffffffffffLL - 1; y = (port_t)~x >> GREEN; row[y & 7]++; --this->small[1]; }
tick-1s /x / -1 > LIMIT ^^ !y/ { x *= sizeof(long) + $1; printf("%-5s %'*d %#x\n", side[x], 4, y, 017u); }
ERROR { exit(arg4 == DTRACEFLT_DIVZERO); }
