/* endurance.h - keeps dwatch running on a machine that is short of CPU or memory. */
#pragma once

/* Raises the priority of this thread and its later ones, keeps the pages that are mapped now in
 * memory once they are used, and steps back from the OOM killer. Each as far as it is allowed. */
void endure_shortage(void);
