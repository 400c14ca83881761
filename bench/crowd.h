/* crowd.h - idle things in great number, beside which an event should cost no more. */
#pragma once

/* The kind is threads, mounts, containers or sockets. They last as long as this process. */
void gather_crowd(const char *kind, long size);

void start_thread(void *(*function)(void *));

/* Both ends of a TCP connection on loopback. */
void connect_pair(int ends[2]);
