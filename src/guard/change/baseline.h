/*
 * baseline.h
 *	  The earlier states of the transaction against which an excess may be measured.
 */
#ifndef RESCHED_BASELINE_H
#define RESCHED_BASELINE_H

#include "tables/read/rule.h"

/* The rows as they were before a command, when no check was under way. */
typedef struct Baseline
{
	CommandId command;
	CommandId loads_settled; /* no load was checked from this command up to that one */
	bool is_shared;			 /* by the checks of several commands? */
} Baseline;

#define BASELINE_OF_TRANSACTION ((Baseline){FirstCommandId, FirstCommandId, true})

/* To be called before the past is judged, for a load or else for a limit that is new to its key. */
extern void baseline_note_check(CommandId command, bool is_of_load);

/* For when some may never be judged.  From then on the only baseline is that of the transaction. */
extern void baseline_distrust_own_rows(void);

/* The latest that comes before the check that was noted last. */
extern Baseline baseline_latest(void);

/* May what was removed under one key since the baseline pay for what was added under another, or the same? */
extern bool baseline_may_pay(const Baseline *baseline, const Rule *rule, const Datum *from, const Datum *to);

/* From now on it pays under that other key alone. */
extern void baseline_hand_over(const Baseline *baseline, const Rule *rule, const Datum *from, const Datum *to);

/* Was one that is later than the command handed over from the key?  It took the command's rows as checked. */
extern bool baseline_was_handed_over_after(const Rule *rule, const Datum *key, CommandId command);

/* Can the rows that the transaction has removed no longer show that it leaves an excess no worse? */
extern bool lacks_baseline(const Rule *rule);

/* Has all this be forgotten when a transaction ends. */
extern void baseline_watch(void);

#endif
