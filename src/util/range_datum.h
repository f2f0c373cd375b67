/*
 * range_datum.h
 *	  Reading a range of timestamps or dates in place.
 *
 * A stored range is its type's OID, the finite bounds and a byte of flags.
 * range_deserialize would first copy each short value.
 */
#ifndef RESCHED_RANGE_DATUM_H
#define RESCHED_RANGE_DATUM_H

#include "catalog/pg_type.h"
#include "utils/date.h"
#include "utils/rangetypes.h"

#include "util/compat.h"

/* The bounds are microseconds or days.  One that is absent is the least or the greatest int64. */
typedef struct StoredRange
{
	Oid type;
	char flags;
	int64 lower;
	int64 upper;
} StoredRange;

static inline bool
is_time_range_type(Oid type)
{
	return type == TSTZRANGEOID || type == TSRANGEOID || type == DATERANGEOID;
}

static inline int64
stored_bound(const char **bytes, Oid type)
{
	DateADT date;
	Timestamp timestamp;

	if (type == DATERANGEOID)
	{
		memcpy(&date, *bytes, sizeof(date));
		*bytes += sizeof(date);
		return date;
	}
	memcpy(&timestamp, *bytes, sizeof(timestamp));
	*bytes += sizeof(timestamp);
	return timestamp;
}

/* Of any other range, only the type and the flags are read.  A search calls this for each index entry. */
static pg_attribute_always_inline StoredRange
stored_range(Datum datum)
{
	struct varlena *value = (struct varlena *) DatumGetPointer(datum);
	StoredRange range = {.lower = PG_INT64_MIN, .upper = PG_INT64_MAX};
	const char *bytes;

	if (VARATT_IS_EXTERNAL(value) || VARATT_IS_COMPRESSED(value))
		value = pg_detoast_datum_packed(value);
	memcpy(&range.type, VARDATA_ANY(value), sizeof(Oid));
	range.flags = ((const char *) value)[VARSIZE_ANY(value) - 1];
	if (!is_time_range_type(range.type))
		return range;
	bytes = VARDATA_ANY(value) + sizeof(Oid);
	if (RANGE_HAS_LBOUND(range.flags))
		range.lower = stored_bound(&bytes, range.type);
	if (RANGE_HAS_UBOUND(range.flags))
		range.upper = stored_bound(&bytes, range.type);
	return range;
}

#endif
