/*
 * settings.h
 *	  When tallies are used, and how often they have been.
 */
#ifndef RESCHED_TALLY_SETTINGS_H
#define RESCHED_TALLY_SETTINGS_H

#include "algo/timeline/verdict.h"

extern int tally_threshold;
extern bool check_tallies;

extern void tallies_define_settings(void);

/* VERDICT_UNDECIDED stands for a check that scanned. */
extern void tallies_count(Verdict verdict);

#endif
