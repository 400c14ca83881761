/* endurance.h - keeps dwatch running on a machine that is short of CPU or memory. */
#pragma once

/* Raises the priority of this thread and its later ones, keeps its code and its present
 * pages in memory, and steps back from the OOM killer. Each as far as it is allowed. */
void endure_shortage(void);
