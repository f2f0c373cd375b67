/*
 * key.h
 *	  What a timeline is kept for: an instance, an owner, a room.
 *
 * A key is an array of datums, none of them null, one for each of its columns.
 */
#ifndef RESCHED_KEY_H
#define RESCHED_KEY_H

#include "fmgr.h"

#include "util/compat.h"

#define MAX_KEY_COLUMNS 8

typedef enum KeyEquality
{
	EQUAL_BY_VALUE, /* integers of every width, whose datums agree */
	EQUAL_BY_BYTES, /* text under a deterministic collation */
	EQUAL_BY_FUNCTION
} KeyEquality;

typedef struct KeyColumn
{
	Oid type;
	Oid collation;
	int16 length;
	bool by_value;
	KeyEquality equality;
	FmgrInfo equal;
	FmgrInfo hash;
} KeyColumn;

typedef struct KeyShape
{
	int count;
	KeyColumn columns[MAX_KEY_COLUMNS];
} KeyShape;

/* Refuses a type that cannot be compared and hashed. */
extern void key_shape_add(KeyShape *shape, Oid type, Oid collation);

extern bool key_column_equal(const KeyColumn *column, Datum a, Datum b);
extern bool key_equal(const KeyShape *shape, const Datum *a, const Datum *b);

/* What the type's own hash function gives, as an int4. */
extern Datum key_column_hash(const KeyColumn *column, Datum value);

/* For memory alone: it may differ between releases. */
extern uint32 key_hash(const KeyShape *shape, const Datum *key);

/* A detoasted copy in CurrentMemoryContext. */
extern Datum *key_copy(const KeyShape *shape, const Datum *key);

/* The values, separated by commas. */
extern char *key_to_cstring(const KeyShape *shape, const Datum *key);

/* A hash table from keys to pointers, in the memory context where it was made. */
typedef struct KeyMap KeyMap;

extern KeyMap *key_map_create(const KeyShape *shape, int expected);

/* NULL if the key is absent. */
extern void *key_map_find(KeyMap *map, const Datum *key);

/* The key is not copied. */
extern void key_map_put(KeyMap *map, const Datum *key, void *value);

#endif
