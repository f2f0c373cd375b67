/*
 * key.c
 *	  Comparing, hashing and showing keys.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "util/key.h"

typedef struct KeyMapEntry
{
	const Datum *key;
	void *value;
	uint32 hash;
	char status;
} KeyMapEntry;

#define SH_PREFIX keymap
#define SH_ELEMENT_TYPE KeyMapEntry
#define SH_KEY_TYPE const Datum *
#define SH_KEY key
#define SH_HASH_KEY(table, key) key_hash((table)->private_data, key)
#define SH_EQUAL(table, a, b) key_equal((table)->private_data, a, b)
#define SH_STORE_HASH
#define SH_GET_HASH(table, entry) (entry)->hash
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

static KeyEquality
equality_of(Oid type, Oid collation)
{
	if (type == INT2OID || type == INT4OID || type == INT8OID)
		return EQUAL_BY_VALUE;
	if ((type == TEXTOID || type == VARCHAROID) && get_collation_isdeterministic(collation))
		return EQUAL_BY_BYTES;
	return EQUAL_BY_FUNCTION;
}

void
key_shape_add(KeyShape *shape, Oid type, Oid collation)
{
	KeyColumn *column = &shape->columns[shape->count++];
	TypeCacheEntry *facts = lookup_type_cache(getBaseType(type), TYPECACHE_EQ_OPR | TYPECACHE_HASH_PROC);

	if (!OidIsValid(facts->eq_opr) || !OidIsValid(facts->hash_proc))
		ereport(ERROR,
				errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("type %s cannot be part of a key", format_type_be(type)),
				errhint("Use a type that can be compared and hashed, such as integer, text or uuid."));
	column->equality = equality_of(facts->type_id, collation);
	column->type = column->equality == EQUAL_BY_VALUE ? INT8OID : facts->type_id;
	column->collation = collation;
	get_typlenbyval(column->type, &column->length, &column->by_value);
	fmgr_info(get_opcode(facts->eq_opr), &column->equal);
	fmgr_info(facts->hash_proc, &column->hash);
}

static inline const struct varlena *
inline_bytes(Datum value)
{
	struct varlena *bytes = (struct varlena *) DatumGetPointer(value);

	return VARATT_IS_EXTERNAL(bytes) || VARATT_IS_COMPRESSED(bytes) ? pg_detoast_datum_packed(bytes) : bytes;
}

static inline bool
same_bytes(const struct varlena *a, const struct varlena *b)
{
	return VARSIZE_ANY_EXHDR(a) == VARSIZE_ANY_EXHDR(b) &&
		   memcmp(VARDATA_ANY(a), VARDATA_ANY(b), VARSIZE_ANY_EXHDR(a)) == 0;
}

bool
key_column_equal(const KeyColumn *column, Datum a, Datum b)
{
	if (column->equality == EQUAL_BY_VALUE)
		return a == b;
	if (column->equality == EQUAL_BY_BYTES)
		return same_bytes(inline_bytes(a), inline_bytes(b));
	return DatumGetBool(FunctionCall2Coll(unconstify(FmgrInfo *, &column->equal), column->collation, a, b));
}

bool
key_equal(const KeyShape *shape, const Datum *a, const Datum *b)
{
	for (int i = 0; i < shape->count; i++)
		if (!key_column_equal(&shape->columns[i], a[i], b[i]))
			return false;
	return true;
}

Datum
key_column_hash(const KeyColumn *column, Datum value)
{
	return Int32GetDatum(
		DatumGetInt32(FunctionCall1Coll(unconstify(FmgrInfo *, &column->hash), column->collation, value)));
}

static uint32
column_hash(const KeyColumn *column, Datum value)
{
	const struct varlena *bytes;

	if (column->equality == EQUAL_BY_VALUE)
		return murmurhash32((uint32) value ^ (uint32) ((uint64) value >> 32));
	if (column->equality == EQUAL_BY_FUNCTION)
		return DatumGetUInt32(key_column_hash(column, value));
	bytes = inline_bytes(value);
	return hash_bytes((const unsigned char *) VARDATA_ANY(bytes), (int) VARSIZE_ANY_EXHDR(bytes));
}

uint32
key_hash(const KeyShape *shape, const Datum *key)
{
	uint32 hash = 0;

	for (int i = 0; i < shape->count; i++)
		hash = hash_combine(hash, column_hash(&shape->columns[i], key[i]));
	return hash;
}

Datum *
key_copy(const KeyShape *shape, const Datum *key)
{
	Datum *copy = palloc(shape->count * sizeof(Datum));

	for (int i = 0; i < shape->count; i++)
	{
		const KeyColumn *column = &shape->columns[i];

		copy[i] = column->length == -1 ? PointerGetDatum(PG_DETOAST_DATUM_COPY(key[i]))
									   : datumCopy(key[i], column->by_value, column->length);
	}
	return copy;
}

char *
key_to_cstring(const KeyShape *shape, const Datum *key)
{
	StringInfoData text;

	initStringInfo(&text);
	for (int i = 0; i < shape->count; i++)
	{
		Oid output;
		bool is_varlena;

		getTypeOutputInfo(shape->columns[i].type, &output, &is_varlena);
		appendStringInfo(&text, "%s%s", i > 0 ? ", " : "", OidOutputFunctionCall(output, key[i]));
	}
	return text.data;
}

KeyMap *
key_map_create(const KeyShape *shape, int expected)
{
	return (KeyMap *) keymap_create(CurrentMemoryContext, expected, unconstify(KeyShape *, shape));
}

void *
key_map_find(KeyMap *map, const Datum *key)
{
	KeyMapEntry *entry = keymap_lookup((keymap_hash *) map, key);

	return entry == NULL ? NULL : entry->value;
}

void
key_map_put(KeyMap *map, const Datum *key, void *value)
{
	bool found;

	keymap_insert((keymap_hash *) map, key, &found)->value = value;
}
