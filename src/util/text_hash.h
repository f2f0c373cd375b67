/*
 * text_hash.h
 *	  The hash by which the GiST operator class text_hash_ops indexes text.
 */
#ifndef RESCHED_TEXT_HASH_H
#define RESCHED_TEXT_HASH_H

#include "fmgr.h"
#include "utils/fmgrprotos.h"

/*
 * A scan key with this strategy carries the result of text_hash() as an int4,
 * which saves hashing at every index entry.  No operator has the strategy, and
 * the scan's owner must compare the text of each row that it finds.
 */
#define TEXT_HASH_STRATEGY 100

/*
 * Texts that are equal under the collation hash alike.  Hash indexes and hash
 * partitions store the same function's results, so it is stable across releases.
 */
static inline uint32
text_hash(Datum text, Oid collation)
{
	return DatumGetUInt32(DirectFunctionCall1Coll(hashtext, collation, text));
}

#endif
