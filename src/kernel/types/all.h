/* all.h - the kernel's structures, as far as dwatch reads them. Each is declared once.
 *
 * CO-RE finds each member by name when a program is loaded, so order and omissions do not matter,
 * and one declaration can list members that no single kernel has together. Test for such a member
 * with bpf_core_field_exists(). A flavour, such as struct mm_struct___bitmap, is for a member that
 * has kept its name and changed its kind. */
#pragma once

#include "kernel/types/base.h"
#include "kernel/types/block.h"
#include "kernel/types/bpf.h"
#include "kernel/types/cgroup.h"
#include "kernel/types/channel.h"
#include "kernel/types/cpu.h"
#include "kernel/types/fs.h"
#include "kernel/types/io_uring.h"
#include "kernel/types/lock.h"
#include "kernel/types/mm.h"
#include "kernel/types/namespace.h"
#include "kernel/types/net.h"
#include "kernel/types/sched.h"
#include "kernel/types/security.h"
#include "kernel/types/signal.h"
#include "kernel/types/task.h"
#include "kernel/types/time.h"
