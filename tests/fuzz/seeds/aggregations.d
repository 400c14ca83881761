#pragma D option aggsize=2M
syscall::read:return { @n[execname, probefunc] = count(); @s[execname, probefunc] = stddev(arg0); }
profile-99 { @q[ustack(), func(arg0)] = quantize(cpu, 2); @ = lquantize(tid, -10, 100, 5); }
proc:::exit { @l = llquantize(timestamp, 10, 0, 6, 20); @h[uid] = histogram(1); @m = max(rand()); }
END { normalize(@n, 10); trunc(@q, -3); printa("%s %s %@d %@8d\n", @n, @s); clear(@l); printa(@); }
