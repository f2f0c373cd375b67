/*
 * user_rules.c
 *	  The rules on a user's own tables.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "algo/value/span_set.h"
#include "tables/constraint/base_triggers.h"
#include "tables/constraint/stored_triggers.h"
#include "tables/constraint/user_rules.h"
#include "tables/constraint/watch_triggers.h"
#include "tables/derived/derived.h"
#include "tables/read/key_timeline.h"
#include "util/catalog.h"
#include "util/pg_allocator.h"
#include "util/resources_datum.h"

static bool
is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

static bool
is_number(Oid type)
{
	return is_integer(type) || type == NUMERICOID || type == FLOAT4OID || type == FLOAT8OID;
}

bool
desc_has_resources(const TableDesc *desc)
{
	return desc->amount != NO_COLUMN && !is_number(desc->types[desc->amount]);
}

static Datum
number_to_numeric(Datum value, Oid type)
{
	if (type == NUMERICOID)
		return value;

	/* float4_numeric would keep only six digits. */
	if (type == FLOAT4OID)
		return DirectFunctionCall3(numeric_in,
								   CStringGetDatum(float_to_shortest_decimal(DatumGetFloat4(value))),
								   ObjectIdGetDatum(InvalidOid),
								   Int32GetDatum(-1));
	return DirectFunctionCall1(is_integer(type) ? int8_numeric : float8_numeric, value);
}

static bool
is_below(Datum numeric, int64 bound)
{
	return DatumGetBool(DirectFunctionCall2(numeric_lt, numeric, NumericGetDatum(int64_to_numeric(bound))));
}

/* One that is too small is 0, and one that is too large, as NaN is, AMOUNT_LIMIT.  Either way it keeps its sign. */
static Amount
read_leniently(Datum numeric)
{
	Amount amount;

	if (is_below(numeric, 0))
		return -read_leniently(DirectFunctionCall1(numeric_uminus, numeric));
	if (amount_try_numeric(numeric, &amount))
		return amount;
	return is_below(numeric, 1) ? 0 : AMOUNT_LIMIT;
}

/*
 * Only a strict view refuses a bad number.  Others may meet one in a row
 * that is about to be refused, or that was there before the constraint.
 */
static Amount
read_number(bool strict, Datum value, Oid type)
{
	if (is_integer(type) && DatumGetInt64(value) >= 0)
		return DatumGetInt64(value) * AMOUNT_ONE;
	return strict ? amount_from_numeric(number_to_numeric(value, type))
				  : read_leniently(number_to_numeric(value, type));
}

void
require_readable_amount(const TableDesc *desc, const RowVersion *version)
{
	if (desc->amount == NO_COLUMN || version->nulls[desc->amount])
		return;
	if (desc_has_resources(desc))
		resources_check_units(resources_from_datum(version->values[desc->amount]));
	else
		(void) read_number(true, version->values[desc->amount], desc->types[desc->amount]);
}

/* Returns the entry, or NULL if the amount is null or unreadable. */
static Entry *
add_amount_row(const TableDesc *desc, const RowVersion *version, KeyTimeline *kt, Role role)
{
	int column = desc->amount;
	bool strict = view_is_strict(kt->view, version);
	Amount amount = AMOUNT_ONE;
	Entry *entry;

	if (column != NO_COLUMN && (version->nulls[column] || !key_timeline_can_read(kt, desc, version, column)))
		return NULL;
	if (desc_has_resources(desc))
	{
		Resources resources = resources_from_datum(version->values[column]);

		if (strict)
			resources_check_units(resources);
		entry = key_timeline_add_entry(kt, version, role);
		timeline_hold_all(&kt->timeline, CLASS_AMOUNT, resources);
		return entry;
	}
	if (column != NO_COLUMN)
		amount = read_number(strict, version->values[column], desc->types[column]);

	/* Rows of supply add up, so a negative one takes from the others as load does. */
	if (amount < 0 && role == ROLE_SUPPLY)
	{
		role = ROLE_LOAD;
		amount = -amount;
		kt->defies_tally = true;
	}
	entry = key_timeline_add_entry(kt, version, role);
	timeline_hold(&kt->timeline, DIMENSION_UNITS, Max(amount, 0));
	return entry;
}

static void
add_user_row(const TableDesc *desc, const RowVersion *version, KeyTimeline *kt)
{
	const ReadView *view = kt->view;
	bool lapses = desc->expires != NO_COLUMN && !version->nulls[desc->expires];
	Instant expires = lapses ? DatumGetInt64(version->values[desc->expires]) : INSTANT_MAX;
	Entry *entry;

	if (expires <= view->clock || view_ignores_tuple(view, version))
		return;
	entry = add_amount_row(desc, version, kt, ROLE_LOAD);
	if (entry != NULL)
		entry->expires = expires;
}

static void
add_limit_row(const TableDesc *desc, const RowVersion *version, KeyTimeline *kt)
{
	add_amount_row(desc, version, kt, ROLE_CLOSED_LIMIT);
}

/* The rule_state of a timeline with a supply.  Rows without a limit are merged, since their sum would overflow. */
typedef struct Unlimited
{
	SpanSet spans[ROW_STATES];
	Xid xid;
} Unlimited;

static void
add_supply_row(const TableDesc *desc, const RowVersion *version, KeyTimeline *kt)
{
	Unlimited *unlimited = kt->rule_state;

	if (desc->amount == NO_COLUMN || !version->nulls[desc->amount])
	{
		add_amount_row(desc, version, kt, ROLE_SUPPLY);
		return;
	}
	span_set_add(&pg_allocator, &unlimited->spans[version->row_state], version->span);
	if (version->row_state == ROW_IN_FLIGHT)
		unlimited->xid = version->xid;
}

static void
add_unlimited_supply(KeyTimeline *kt)
{
	Unlimited *unlimited = kt->rule_state;
	const Dimensions *dimensions = kt->timeline.dimensions;

	for (RowState state = 0; state < ROW_STATES; state++)
	{
		for (int i = 0; i < unlimited->spans[state].count; i++)
		{
			timeline_add(&kt->timeline, ROLE_SUPPLY, state, unlimited->spans[state].items[i])->xid =
				state == ROW_IN_FLIGHT ? unlimited->xid : NO_XID;
			for (int dimension = 0; dimension < dimensions->count; dimension++)
				if (desc_has_resources(kt->rule->loads) ? dimension_class(dimensions, dimension) == CLASS_AMOUNT
														: dimension == DIMENSION_UNITS)
					timeline_hold(&kt->timeline, dimension, AMOUNT_UNLIMITED);
		}
	}
	*unlimited = (Unlimited){0};
}

static void
require_type(const TableDesc *desc, int column, bool suits, const char *needed)
{
	if (!suits)
		ereport(ERROR,
				errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("column \"%s\" of table \"%s\" is of type %s",
					   desc->names[column],
					   get_rel_name(desc->relid),
					   format_type_be(desc->types[column])),
				errhint("%s", needed));
}

static int
add_column(TableDesc *desc, AttrNumber attnum)
{
	return attnum == 0 ? NO_COLUMN : desc_add_column(desc, get_attname(desc->relid, attnum, false), InvalidOid);
}

/* The smallest step of a timestamp column, in microseconds: a second for timestamp(0). */
static int64
precision_of(Oid relid, AttrNumber column)
{
	Oid type;
	int32 digits;
	Oid collation;
	int64 precision = 1;

	get_atttypetypmodcoll(relid, column, &type, &digits, &collation);
	(void) getBaseTypeAndTypmod(type, &digits);
	for (; digits >= 0 && digits < MAX_TIMESTAMP_PRECISION; digits++)
		precision *= 10;
	return precision;
}

static void
add_window(TableDesc *desc, const Definition *definition)
{
	static const Oid instants[] = {
		[TIME_TIMESTAMPTZ] = TIMESTAMPTZOID, [TIME_TIMESTAMP] = TIMESTAMPOID, [TIME_DATE] = DATEOID};
	WindowColumns *window = &desc->window;
	bool known = false;

	window->start = add_column(desc, definition->starts);
	window->end = add_column(desc, definition->ends);
	if (window->end == NO_COLUMN && desc->types[window->start] == DATEOID && definition->is_derived)
	{
		*window = (WindowColumns){TIME_DATE, window->start, window->start, .closed_end = true, .precision = 1};
		return;
	}
	for (TimeType type = TIME_TIMESTAMPTZ; type <= TIME_DATE && !known; type++)
	{
		window->type = type;
		known = desc->types[window->start] == (window->end == NO_COLUMN ? time_range_type(type) : instants[type]);
	}
	require_type(
		desc,
		window->start,
		known,
		"A window is one column of type tstzrange, tsrange, daterange or date, or two of type timestamptz, timestamp or date.");
	if (window->end == NO_COLUMN)
		return;
	require_type(desc,
				 window->end,
				 desc->types[window->end] == desc->types[window->start],
				 "A window's start and end must be of the same type.");
	window->precision = precision_of(definition->relid, definition->starts);
	window->open_start = definition->bounds[0] == '(';
	window->closed_end = definition->bounds[1] == ']';
}

TableDesc *
describe_definition(CacheEntry *cache, const Definition *definition)
{
	TableDesc *desc = desc_begin(cache, definition->relid);

	for (int i = 0; i < definition->key_count; i++)
		desc_add_key(desc, get_attname(desc->relid, definition->keys[i], false), InvalidOid);
	if (definition->starts != 0)
		add_window(desc, definition);
	desc->amount = add_column(desc, definition->is_limit_trigger ? definition->limit : definition->amount);
	if (desc_has_resources(desc))
		require_type(desc,
					 desc->amount,
					 desc->types[desc->amount] == resources_type(),
					 "An amount or a limit is a number, or of type resched.resources.");
	desc->expires = add_column(desc, definition->expires);
	if (desc->expires != NO_COLUMN)
		require_type(desc,
					 desc->expires,
					 desc->types[desc->expires] == TIMESTAMPTZOID,
					 "The time at which a row lapses must be of type timestamptz.");
	desc->predicate = definition->predicate;
	desc->add_row = definition->is_limit_trigger ? add_limit_row : add_user_row;
	if (definition->is_derived)
		desc_derive(cache, desc, definition->predicate);
	else
		desc_finish(cache, desc);
	return desc;
}

/* Copied, since the relcache's list does not outlast an invalidation. */
static List *
foreign_keys(Oid relid)
{
	Relation table = table_open(relid, AccessShareLock);
	List *keys = copyObject(RelationGetFKeyList(table));

	table_close(table, NoLock);
	return keys;
}

List *
referenced_tables(Oid relid)
{
	List *tables = NIL;

	foreach_ptr (ForeignKeyCacheInfo, key, foreign_keys(relid))
		tables = list_append_unique_oid(tables, key->confrelid);
	return tables;
}

static bool
is_on_key(const ForeignKeyCacheInfo *key, const Definition *definition, AttrNumber *referenced)
{
	int matched = 0;

	for (int i = 0; i < definition->key_count; i++)
	{
		for (int j = 0; j < key->nkeys; j++)
		{
			if (key->conkey[j] == definition->keys[i])
			{
				referenced[i] = key->confkey[j];
				matched++;
			}
		}
	}
	return matched == definition->key_count && key->nkeys == definition->key_count;
}

/* A key to a partitioned table has a part for each partition. */
static bool
is_whole_and_enforced(const ForeignKeyCacheInfo *key)
{
	HeapTuple tuple = SearchSysCacheCopy1(CONSTROID, ObjectIdGetDatum(key->conoid));

	if (!HeapTupleIsValid(tuple))
		return false;
#if PG_VERSION_NUM >= 180000
	if (!((Form_pg_constraint) GETSTRUCT(tuple))->conenforced)
		return false;
#endif
	return !OidIsValid(((Form_pg_constraint) GETSTRUCT(tuple))->conparentid) || !get_rel_relispartition(key->confrelid);
}

/* "wanted" may be NULL, for any columns of the parent. */
static bool
match_foreign_key(const Definition *definition, Oid parent, const AttrNumber *wanted, AttrNumber *referenced)
{
	foreach_ptr (const ForeignKeyCacheInfo, key, foreign_keys(definition->relid))
		if (key->confrelid == parent && is_on_key(key, definition, referenced) && is_whole_and_enforced(key) &&
			(wanted == NULL || memcmp(wanted, referenced, definition->key_count * sizeof(AttrNumber)) == 0))
			return true;
	return false;
}

bool
find_foreign_key(const Definition *definition, Oid parent, AttrNumber *referenced)
{
	return match_foreign_key(definition, parent, NULL, referenced);
}

bool
has_foreign_key(const Definition *definition, const Definition *limit_trigger)
{
	AttrNumber referenced[MAX_KEY_COLUMNS];

	return match_foreign_key(definition, limit_trigger->relid, limit_trigger->keys, referenced);
}

static void
check_keys_agree(const TableDesc *loads, const TableDesc *limits)
{
	for (int i = 0; i < limits->key.count; i++)
	{
		const KeyColumn *ours = &loads->key.columns[i];
		const KeyColumn *theirs = &limits->key.columns[i];

		require_type(limits,
					 i,
					 i < loads->key.count && (limits->supplies || limits->key.count == loads->key.count) &&
						 ours->equality == theirs->equality &&
						 (ours->equality != EQUAL_BY_FUNCTION ||
						  (ours->type == theirs->type && ours->collation == theirs->collation)),
					 "The key must be of the same type and collation in both tables.");
	}
}

static void
add_limit_column(CacheEntry *cache, Rule *rule)
{
	const Definition *definition = rule->definition;
	const Definition *limit_trigger;

	cache_depend(cache, definition->other_relid);
	limit_trigger = definition_partner(definition);
	if (trigger_by_oid(definition->trigger) == NULL)
	{
		/* It has been replaced since we read it, which takes no lock that we would have waited for. */
		cache_start_again(cache);
		return;
	}
	if (limit_trigger == NULL)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("constraint \"%s\" has lost its limit in table \"%s\"",
					   definition->name,
					   get_rel_name(definition->other_relid)),
				errhint("Call resched.drop_constraint(), and then resched.add_constraint() if it is still wanted."));
	rule->bounds = rule->parent = describe_definition(cache, limit_trigger);
	check_keys_agree(rule->loads, rule->bounds);
	require_type(rule->bounds,
				 rule->bounds->amount,
				 desc_has_resources(rule->bounds) == desc_has_resources(rule->loads),
				 "The amount and the limit must both be numbers, or both be of type resched.resources.");
	rule->lacks_foreign_key = !has_foreign_key(definition, limit_trigger);
}

static bool
has_table_that_is(const TableDesc *desc, char persistence)
{
	foreach_oid (table, desc->base_tables)
		if (get_rel_persistence(table) == persistence)
			return true;
	return false;
}

static bool
has_constant_row(const TableDesc *desc)
{
	foreach_ptr (const Branch, branch, desc->derived->branches)
		if (branch->members == NIL)
			return true;
	return false;
}

/*
 * The catalogs do not say which temporary tables have ON COMMIT DELETE ROWS.  A view of a temporary table is temporary
 * too, and an unlogged table can have logged partitions.
 */
static void
require_lasting_supply(const TableDesc *supply, const TableDesc *loads)
{
	if (get_rel_persistence(supply->relid) == RELPERSISTENCE_TEMP || has_table_that_is(supply, RELPERSISTENCE_TEMP))
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot guard the supply \"%s\", since it is temporary", get_rel_name(supply->relid)),
				errdetail("The end of a transaction or of the session could take it away, and leave what is booked."));
	if (has_table_that_is(supply, RELPERSISTENCE_UNLOGGED) &&
		(loads->is_partitioned || has_table_that_is(loads, RELPERSISTENCE_PERMANENT) || has_constant_row(loads)))
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot guard the supply \"%s\", since it uses an unlogged table", get_rel_name(supply->relid)),
				errdetail("A crash would empty it, and leave what is booked."));
}

/* A partition can be truncated, detached or dropped with no trigger of its parent's firing. */
static void
add_supply(CacheEntry *cache, Rule *rule)
{
	TableDesc *supply = describe_definition(cache, rule->definition->supply);
	const TableDesc *numbered = supply->amount != NO_COLUMN ? supply : rule->loads;

	supply->supplies = true;
	supply->add_row = add_supply_row;
	if (supply->is_partitioned)
		ereport(
			ERROR,
			errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot guard the supply \"%s\", since it uses a partitioned table", get_rel_name(supply->relid)));
	require_lasting_supply(supply, rule->loads);
	check_keys_agree(rule->loads, supply);
	require_type(numbered,
				 numbered->amount,
				 desc_has_resources(supply) == desc_has_resources(rule->loads),
				 "The amount and the supply must both be numbers, or both be of type resched.resources.");
	if (supply->window.start != NO_COLUMN)
		require_type(supply,
					 supply->window.start,
					 rule->loads->window.start != NO_COLUMN && supply->window.type == rule_time_type(rule),
					 "The supply's window must be in the same type of time as that of the rows.");
	rule->bounds = supply;
	rule->bounding = BOUNDED_BY_SUPPLY;
	rule->routine = (RuleRoutine){.state_size = sizeof(Unlimited), .finish_loads = add_unlimited_supply};
}

static void *
describe_rules(CacheEntry *cache, Oid relid)
{
	List *definitions;
	List *rules = NIL;

	cache_depend(cache, relid);
	definitions = definitions_on(relid, false);
	foreach_ptr (const Definition, definition, definitions)
	{
		Rule *rule = palloc(sizeof(Rule));

		*rule = (Rule){.kind = RULE_TABLE,
					   .id = definition->trigger,
					   .name = definition->name,
					   .bounding = BOUNDED_BY_LIMITS,
					   .loads = describe_definition(cache, definition),
					   .definition = definition};
		if (definition->capacity != 0)
			rule->constant = resources_from_datum(definition->capacity);
		else if (definition->supply != NULL)
			add_supply(cache, rule);
		else
			add_limit_column(cache, rule);
		rules = lappend(rules, rule);
	}
	return rules;
}

List *
table_rules(Oid relid)
{
	return cache_fetch(relid, describe_rules);
}

static void *
describe_trigger(CacheEntry *cache, Oid trigger)
{
	const Definition *unlocked = definition_of_trigger(trigger);

	if (unlocked == NULL)
		return NULL;
	cache_depend(cache, unlocked->relid);
	return definition_of_trigger(trigger);
}

Oid
table_of_trigger(Oid trigger)
{
	const Definition *definition = cache_fetch(trigger, describe_trigger);

	return definition == NULL ? InvalidOid : definition->relid;
}

/* The definition of the constraint that a trigger is part of. */
static void *
describe_constraint(CacheEntry *cache, Oid trigger)
{
	Definition *definition = describe_trigger(cache, trigger);

	if (definition == NULL || !definition->is_limit_trigger)
		return definition;
	cache_depend(cache, definition->other_relid);
	return definition_partner(definition);
}

const Rule *
rule_of_trigger(Oid trigger)
{
	const Definition *definition = cache_fetch(trigger, describe_constraint);
	List *rules = definition == NULL ? NIL : table_rules(definition->relid);

	foreach_ptr (const Rule, member, rules)
		if (member->id == definition->trigger)
			return member;
	return NULL;
}

static void *
describe_base_trigger(CacheEntry *cache, Oid trigger)
{
	BaseTrigger *base = base_trigger_by_oid(trigger);

	if (base != NULL)
		cache_depend(cache, base->relid);
	return base;
}

const Rule *
rule_of_base_trigger(Oid trigger, Oid *table)
{
	const BaseTrigger *base = cache_fetch(trigger, describe_base_trigger);

	foreach_ptr (const Rule, rule, base == NULL ? NIL : table_rules(base->relation))
	{
		*table = base->relid;
		if (rule->definition->is_derived && strcmp(rule->definition->token, base->token) == 0)
			return rule;
	}
	return NULL;
}

void
rule_complete_triggers(const Rule *rule)
{
	const List *supply = rule->bounds == NULL ? NIL : rule->bounds->base_tables;

	base_triggers_create(rule->definition, list_union_oid(rule->loads->base_tables, supply), false);
	base_triggers_create(rule->definition, supply, true);
	foreach_oid (table, rule->loads->base_tables)
		watch_triggers_create(table);
}

/* ATTACH PARTITION takes no lock that conflicts with ours, so taking a lock would bring no news of it. */
const Rule *
rule_current(const Rule *rule)
{
	const Rule *current;

	if (rule->kind != RULE_TABLE ||
		!(rule->loads->is_partitioned || (rule->bounds != NULL && rule->bounds->is_partitioned)))
		return rule;
	AcceptInvalidationMessages();
	current = rule_of_trigger(rule->id);
	return current != NULL ? current : rule;
}
