/*
 * verdict.h
 *	  Whether a transaction's changes to a timeline may stand.
 *
 * An instant and dimension passes if the transaction has not made it tighter.
 * Otherwise it fits if the worst assumption fits, and is full if the best does
 * not.  In between, the answer hangs on a transaction in flight.
 */
#ifndef RESCHED_VERDICT_H
#define RESCHED_VERDICT_H

#include "algo/timeline/growth.h"
#include "algo/value/span_set.h"

/* From best to worst. */
typedef enum Verdict
{
	VERDICT_FITS,
	VERDICT_UNDECIDED,
	VERDICT_FULL
} Verdict;

/* All but the verdict is unset if it is VERDICT_FITS. */
typedef struct Finding
{
	Verdict verdict;
	Span span;
	int dimension;
	bool is_budget; /* the amounts are hours, and the span is the budget's */
	Amount capacity;
	Amount used; /* with the transaction's own load */
	Xid xid;	 /* worth waiting for, if undecided */
} Finding;

extern Finding judge(const Timeline *timeline, const Growth *growth);

/* The parts of the span in which any growth of the transaction's would be found to fit. */
extern SpanSet judge_clear_spans(const Timeline *timeline, Span span);

#endif
