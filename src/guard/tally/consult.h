/*
 * consult.h
 *	  Deciding a check from its key's tallies, without reading the key's loads.
 */
#ifndef RESCHED_CONSULT_H
#define RESCHED_CONSULT_H

#include "guard/change/change.h"
#include "guard/tally/store.h"

/* One dimension in which the change adds load. */
typedef struct Line
{
	int dimension;
	TallyName name;
	TallyCopy copy;
} Line;

typedef struct Consultation
{
	const KeyCheck *check;
	Era era;
	KeyTimeline *kt; /* the key's bounds, and of its loads only those that the change adds */
	Line *lines;
	int line_count;
	bool has_refilled;

	Finding finding;	  /* VERDICT_UNDECIDED calls for a scan */
	Bitmapset *unsettled; /* the only dimensions that the scan need judge, or NULL */
} Consultation;

/* The claim must be held for all of these. */

/* Debits the key's tallies, if it has any, and judges by them.  Must come before the check's first scan. */
extern Consultation tallies_consult(const KeyCheck *check, ReadView *view);

/* After that scan: starts tallies if it was costly. */
extern void tallies_offer(const Consultation *consultation, const KeyTimeline *scanned, ReadView *view);

/* admit.c */

typedef enum Admission
{
	MUST_CONSULT, /* since one of its rules has tallies */
	MAY_CONSULT,
	MUST_SCAN /* it has voided any that there were */
} Admission;

extern Admission tallies_admit(const Change *change);

/* For load that is accepted without a debit. */
extern void tallies_void(const Rule *rule);
extern void tallies_void_change(const Change *change);

/* refill.c */

/* Scans for the unsettled dimensions that have a tally.  Returns false if it did not scan. */
extern bool tallies_refill(const Consultation *consultation);

/* verify.c */

/* Raises an error if a scan contradicts the tallies, or the decision that rests on them. */
extern void tallies_verify(const Consultation *consultation, const ReadView *view);

#endif
