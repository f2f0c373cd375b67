/*
 * question.c
 *	  Reading the arguments of a question about a constraint on a user's table.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "api/common/args.h"
#include "api/constraint/constraint.h"
#include "api/constraint/question.h"
#include "tables/builtin/acl.h"
#include "tables/constraint/user_rules.h"
#include "util/catalog.h"
#include "util/resources_datum.h"

Oid
argument_type(FunctionCallInfo fcinfo, int position)
{
	return getBaseType(get_fn_expr_argtype(fcinfo->flinfo, position));
}

void
read_key_fields(const Oid *types, int count, Datum row, Datum *key)
{
	HeapTupleHeader header = DatumGetHeapTupleHeader(row);
	TupleDesc descriptor =
		lookup_rowtype_tupdesc_copy(HeapTupleHeaderGetTypeId(header), HeapTupleHeaderGetTypMod(header));

	if (descriptor->natts != count)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the key has %d columns, but %d were given", count, descriptor->natts),
				errhint("Give a field for each of its columns, in their order."));
	for (int i = 0; i < count; i++)
	{
		bool isnull;
		Datum field = GetAttributeByNum(header, i + 1, &isnull);

		if (isnull)
			ereport(ERROR,
					errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("no part of the key may be null"),
					errhint("A row with a null in its key holds nothing."));
		key[i] = convert_by_text(field, TupleDescAttr(descriptor, i)->atttypid, types[i]);
	}
}

static const Datum *
key_argument(FunctionCallInfo fcinfo, const Rule *rule, const ReadView *view)
{
	const KeyShape *shape = rule_key(rule);
	Datum value = shape->count == 0 ? (Datum) 0 : required_argument(ARG(1), "key");
	Datum *key = palloc(shape->count * sizeof(Datum));

	if (shape->count == 0)
	{
		require_valid(PG_ARGISNULL(1), psprintf("constraint \"%s\" has no key", rule->name), "Pass NULL for the key.");
		return key;
	}
	if (type_is_rowtype(argument_type(fcinfo, 1)) && !type_is_rowtype(shape->columns[0].type))
		read_key_fields(rule->loads->types, shape->count, value, key);
	else if (shape->count == 1)
		key[0] = convert_by_text(value, argument_type(fcinfo, 1), shape->columns[0].type);
	else
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the key has %d columns", shape->count),
				errhint("Give it as a row, such as ROW(7, 'east')."));
	if (!key_is_visible(rule, view, key))
		ereport(ERROR,
				errcode(ERRCODE_NO_DATA_FOUND),
				errmsg("key (%s) is not present in table \"%s\"",
					   key_to_cstring(shape, key),
					   get_rel_name(rule->parent->relid)),
				errhint("Ask about a key that has a row there."));
	return key;
}

Datum
window_result(Span span, TimeType type, Oid result_type)
{
	return convert_by_text(span_to_range(span, type), time_range_type(type), result_type);
}

const Rule *
rule_argument(FunctionCallInfo fcinfo, int name_position)
{
	Oid relid = DatumGetObjectId(required_argument(ARG(0), "relation"));
	const char *name = optional_text_argument(ARG(name_position));
	List *rules;
	const Rule *rule;

	lock_existing_table(relid, AccessShareLock);
	rules = table_rules(relid);
	rule = name == NULL && list_length(rules) == 1 ? linitial(rules) : NULL;

	/* The constraint may be replaced between the two lookups, and no lock brings us news of that. */
	while (rule == NULL)
	{
		CHECK_FOR_INTERRUPTS();
		AcceptInvalidationMessages();
		rule = rule_of_trigger(constraint_named(relid, name)->trigger);
	}
	require_right_to_ask(rule);
	return rule;
}

Datum
windows_argument(FunctionCallInfo fcinfo, int position, const char *name, Oid wanted)
{
	Datum value = required_argument(ARG(position), name);
	Oid given = argument_type(fcinfo, position);

	if (given != wanted && given != TEXTOID)
		ereport(ERROR,
				errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("argument \"%s\" is of type %s", name, format_type_be(given)),
				errhint("The windows of this table are of type %s.", format_type_be(wanted)));
	return convert_by_text(value, given, wanted);
}

Span
range_argument(FunctionCallInfo fcinfo, int position, const char *name, const Rule *rule)
{
	TimeType type = rule_time_type(rule);

	if (PG_ARGISNULL(position) && rule->loads->window.start == NO_COLUMN)
		return SPAN_ALWAYS;
	return window_from_range(windows_argument(fcinfo, position, name, time_range_type(type)), type);
}

Demand
amount_argument(FunctionCallInfo fcinfo, int position, Dimensions *dimensions)
{
	Datum amount =
		convert_by_text(required_argument(ARG(position), "amount"), argument_type(fcinfo, position), resources_type());

	return demand_create(dimensions, resources_from_datum(amount), false, (Models){0}, 0);
}

Span
skew_of_bounds(const Rule *rule)
{
	const WindowColumns *window = &rule->loads->window;

	return window->type == TIME_DATE ? (Span){0, 0} : (Span){window->open_start, window->closed_end};
}

Question *
question_begin(FunctionCallInfo fcinfo, Positions positions)
{
	const char *zone = optional_text_argument(ARG(PG_NARGS() - 1));
	Question *question = palloc0(sizeof(Question));

	if (zone != NULL)
	{
		question->settings = NewGUCNestLevel();
		set_for_now("timezone", zone);
	}
	question->rule = rule_argument(fcinfo, positions.name);
	question->type = rule_time_type(question->rule);
	question->view = view_of_statement();
	question->key = key_argument(fcinfo, question->rule, &question->view);
	if (!PG_ARGISNULL(positions.ignore))
		ignore_rows_argument(fcinfo, positions, question->rule, &question->view);
	return question;
}

void
question_end(const Question *question)
{
	if (question->settings > 0)
		AtEOXact_GUC(true, question->settings);
}
