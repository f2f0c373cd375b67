/*
 * leaf_cache.h
 *	  Descriptions of partitions, which outlast the description of their table.
 */
#ifndef RESCHED_LEAF_CACHE_H
#define RESCHED_LEAF_CACHE_H

#include "tables/read/table_desc.h"

/* All that a partition's description takes from that of its table, as text. */
extern char *leaf_cache_signature(const TableDesc *desc);

/* NULL if none is kept.  It lasts until the end of the transaction in which the partition is invalidated. */
extern Leaf *leaf_cache_find(Oid relid, const char *signature, TransactionId attached_by);

/* Describes the partition, which the caller has locked, and keeps the result if it can. */
extern Leaf *leaf_cache_describe(const TableDesc *desc, Relation table, const char *signature,
								 TransactionId attached_by);

#endif
