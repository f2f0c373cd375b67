/*
 * store.h
 *	  The tallies of busy keys, in shared memory.  Any may be dropped at any time.
 */
#ifndef RESCHED_STORE_H
#define RESCHED_STORE_H

#include "lib/stringinfo.h"

#include "algo/timeline/tally.h"
#include "guard/tally/era.h"

/*
 * Equal keys may be spelled differently, and unequal ones may hash alike.  So a debit goes to every tally with the same
 * hashes, but only the one with the same spelling is believed.
 */
typedef struct TallyName
{
	Oid rule;
	uint32 key_hash;
	uint32 dimension_hash;
	StringInfoData spelling;
} TallyName;

typedef struct Debit
{
	Span span;
	Amount amount;
} Debit;

/* The sum of a tally's debits so far.  It wraps around. */
typedef unsigned __int128 Taken __attribute__((aligned(8)));

/* A tally as it was at one moment. */
typedef struct TallyCopy
{
	Tally tally;
	uint64 birth; /* 0 if there is no such tally */
	Taken taken;
	int64 cost;	  /* of its key's last scan, in tuples */
	int64 margin; /* of time that its next refill reads on either side */
	Instant lapses;
} TallyCopy;

/* Both may be true where there is none.  Only the first is safe to call if store_is_open() is false. */
extern bool store_may_have_rule(Oid rule);
extern bool store_may_have_key(Oid rule, uint32 key_hash);

extern bool store_is_open(void);

/* Debits, and copies what is known of the span afterwards, in one step. */
extern TallyCopy store_debit(const TallyName *name, const Era *era, const Debit *debits, int count, Span span);

/* Notes what a scan has cost.  If there is no such tally, it starts one that knows nothing. */
extern void store_offer(const TallyName *name, const Era *era, int64 cost);

/* "fresh" is what a scan of the span saw that began after "before" was copied. */
extern void store_refill(const TallyName *name, const Era *era, const TallyCopy *before, TallyCopy fresh, Span span);

extern void store_drop_key(Oid rule, uint32 key_hash);

#endif
