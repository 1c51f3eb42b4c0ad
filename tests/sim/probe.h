/* Stands in for the BPF probe: a timer on each watched thread's CPU time copies its stack. */
#pragma once

#include "tests/sim/world.h"

/* For a running thread that has just been charged: takes the samples that fell due meanwhile. */
void probe_tick(struct task *task);
