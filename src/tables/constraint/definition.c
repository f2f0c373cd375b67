/*
 * definition.c
 *	  Reading and writing the stored form of a constraint on a user's table.
 *
 * Anyone can write such a trigger by hand, so nothing in it is taken on trust.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/parsenodes.h"
#include "rewrite/rewriteManip.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "tables/constraint/definition.h"
#include "tables/constraint/stored_triggers.h"
#include "util/catalog.h"
#include "util/resources_datum.h"
#include "util/spi.h"

static void
require_form(const Definition *definition, bool holds)
{
	if (!holds)
		ereport(ERROR,
				errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("trigger \"%s\" on table \"%s\" was not made by resched.add_constraint()",
					   definition->name,
					   get_rel_name(definition->relid)),
				errhint("Drop the trigger, and call resched.add_constraint()."));
}

/* From (NULL::relation).name to the column itself. */
static Node *
fields_to_columns(Node *node, void *definition)
{
	const FieldSelect *field = (const FieldSelect *) node;

	if (node == NULL || !IsA(node, FieldSelect) || !IsA(field->arg, Const) ||
		exprType((Node *) field->arg) != get_rel_type_id(((const Definition *) definition)->relid))
		return expression_tree_mutator(node, fields_to_columns, definition);
	return (Node *) makeVar(1, field->fieldnum, field->resulttype, field->resulttypmod, field->resultcollid, 0);
}

static Node *
columns_to_fields(Node *node, void *definition)
{
	const Var *var = (const Var *) node;
	FieldSelect *field;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, columns_to_fields, definition);
	field = makeNode(FieldSelect);
	field->arg = (Expr *) makeNullConst(get_rel_type_id(((const Definition *) definition)->relid), -1, InvalidOid);
	field->fieldnum = var->varattno;
	field->resulttype = var->vartype;
	field->resulttypmod = var->vartypmod;
	field->resultcollid = var->varcollid;
	return (Node *) field;
}

static AttrNumber
read_column(const Definition *definition, const Node *value)
{
	require_form(definition, IsA(value, Var) && ((const Var *) value)->varattno > 0);
	return ((const Var *) value)->varattno;
}

static Datum
read_constant(const Definition *definition, const Node *value, Oid type)
{
	require_form(definition, IsA(value, Const) && exprType(value) == type && !((const Const *) value)->constisnull);
	return ((const Const *) value)->constvalue;
}

static void
read_part(Definition *definition, const char *label, Node *value)
{
	if (strcmp(label, "key") == 0 && definition->key_count < MAX_KEY_COLUMNS)
		definition->keys[definition->key_count++] = read_column(definition, value);
	else if (strcmp(label, "starts") == 0)
		definition->starts = read_column(definition, value);
	else if (strcmp(label, "ends") == 0)
		definition->ends = read_column(definition, value);
	else if (strcmp(label, "bounds") == 0)
		definition->bounds = TextDatumGetCString(read_constant(definition, value, TEXTOID));
	else if (strcmp(label, "amount") == 0)
		definition->amount = read_column(definition, value);
	else if (strcmp(label, "expires") == 0)
		definition->expires = read_column(definition, value);
	else if (strcmp(label, "capacity") == 0)
		definition->capacity = read_constant(definition, value, resources_type());
	else if (strcmp(label, "limit") == 0)
		definition->limit = read_column(definition, value);
	else if (strcmp(label, "public") == 0)
		definition->public_load = DatumGetBool(read_constant(definition, value, BOOLOID));
	else if (strcmp(label, "deferrable") == 0)
	{
		definition->deferrable = true;
		definition->deferred = DatumGetBool(read_constant(definition, value, BOOLOID));
	}
	else if (strcmp(label, "supply") == 0)
	{
		definition->supply = palloc(sizeof(Definition));
		*definition->supply = (Definition){.name = definition->name,
										   .relid = DatumGetObjectId(read_constant(definition, value, REGCLASSOID)),
										   .is_derived = true};
	}
	else if (strcmp(label, "from") == 0)
		definition->other_relid = DatumGetObjectId(read_constant(definition, value, REGCLASSOID));
	else
	{
		require_form(definition, strcmp(label, "predicate") == 0 && exprType(value) == BOOLOID);
		ChangeVarNodes(value, PRS2_NEW_VARNO, 1, 0);
		definition->predicate = value;
	}
}

static bool
has_whole_window(const Definition *definition)
{
	return (definition->ends != 0) == (definition->bounds != NULL) &&
		   (definition->starts != 0 || definition->ends == 0) &&
		   (definition->bounds == NULL || strlen(definition->bounds) == 2);
}

static bool
is_complete(const Definition *definition)
{
	const Definition *supply = definition->supply;

	if (definition->is_derived)
		return has_whole_window(definition) && !definition->is_limit_trigger && !OidIsValid(definition->other_relid) &&
			   (supply == NULL ? definition->capacity != 0
							   : definition->capacity == 0 && has_whole_window(supply) && supply->supply == NULL);
	if (supply != NULL || definition->key_count == 0 || definition->other_relid == definition->relid)
		return false;
	if (definition->is_limit_trigger)
		return definition->limit != 0 && OidIsValid(definition->other_relid);
	return definition->starts != 0 && (definition->capacity != 0) != OidIsValid(definition->other_relid) &&
		   has_whole_window(definition);
}

static void
read_condition(Definition *definition, Node *condition)
{
	List *arguments;
	char *labels;

	require_form(definition, IsA(condition, BoolExpr) && IsA(llast(((BoolExpr *) condition)->args), FuncExpr));
	arguments = ((FuncExpr *) llast(((BoolExpr *) condition)->args))->args;
	labels =
		TextDatumGetCString(read_constant(definition, arguments == NIL ? condition : linitial(arguments), TEXTOID));
	for (int i = 1; i < list_length(arguments); i++)
	{
		size_t length = strcspn(labels, " ");
		Definition *part = definition->supply != NULL ? definition->supply : definition;

		read_part(part, pnstrdup(labels, length), fields_to_columns(list_nth(arguments, i), part));
		labels += length + (labels[length] == ' ');
	}
	require_form(definition, is_complete(definition));
}

static Definition *
read_trigger(HeapTuple tuple)
{
	Form_pg_trigger trigger = trigger_form(tuple);
	Definition *definition = palloc(sizeof(Definition));
	char *condition = trigger_text(tuple, Anum_pg_trigger_tgqual);

	*definition = (Definition){.trigger = trigger->oid,
							   .name = pstrdup(NameStr(trigger->tgname)),
							   .constraint = trigger->tgconstraint,
							   .is_limit_trigger = trigger->tgfoid == internal_function("guard_limit"),
							   .relid = trigger->tgrelid,
							   .other_relid = trigger->tgconstrrelid,
							   .deferrable = trigger->tgdeferrable,
							   .deferred = trigger->tginitdeferred,
							   .is_derived = trigger->tgtype == TRIGGER_TYPE_DELETE};
	require_form(definition,
				 condition != NULL && trigger->tgnargs > 0 &&
					 (definition->is_derived ||
					  trigger->tgtype == (TRIGGER_TYPE_ROW | TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE)));
	definition->token = trigger_text(tuple, Anum_pg_trigger_tgargs);
	if (definition->is_derived)
		definition->name = definition->token;
	read_condition(definition, stringToNode(condition));
	return definition;
}

List *
definitions_on(Oid relid, bool limit_triggers)
{
	List *definitions = NIL;

	foreach_ptr (HeapTupleData, tuple, triggers_on(relid))
		if (is_original_guard(tuple, limit_triggers))
			definitions = lappend(definitions, read_trigger(tuple));
	return definitions;
}

Definition *
definition_of_trigger(Oid trigger)
{
	HeapTuple tuple = trigger_by_oid(trigger);

	if (tuple == NULL)
		return NULL;
	return OidIsValid(trigger_form(tuple)->tgparentid) ? definition_of_trigger(trigger_form(tuple)->tgparentid)
													   : read_trigger(tuple);
}

typedef struct Reading
{
	HeapTuple tuple;
	Definition *definition;
} Reading;

static void
try_reading(void *state)
{
	Reading *reading = state;

	reading->definition = read_trigger(reading->tuple);
}

Definition *
definition_if_ours(HeapTuple trigger)
{
	Reading reading = {trigger, NULL};
	ErrorData *error;

	if (!(is_original_guard(trigger, false) || is_original_guard(trigger, true)))
		return NULL;
	error = attempt(try_reading, &reading, true);
	if (error != NULL && error->sqlerrcode != ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED)
		ReThrowError(error);
	return reading.definition;
}

Definition *
definition_partner(const Definition *definition)
{
	List *others = definitions_on(definition->other_relid, !definition->is_limit_trigger);

	foreach_ptr (Definition, other, others)
		if (other->other_relid == definition->relid && strcmp(other->token, definition->token) == 0)
			return other;
	return NULL;
}

typedef struct Parts
{
	StringInfoData labels;
	StringInfoData values;
} Parts;

static void
write_part(Parts *parts, const char *label, const char *value)
{
	appendStringInfo(&parts->labels, "%s%s", parts->labels.len > 0 ? " " : "", label);
	appendStringInfo(&parts->values, ", %s", value);
}

static void
write_column(Parts *parts, const char *label, const Definition *definition, AttrNumber column)
{
	if (column != 0)
		write_part(parts,
				   label,
				   psprintf("%s.%s",
							definition->is_derived ? psprintf("(NULL::%s)", qualified_name(definition->relid)) : "NEW",
							quote_identifier(get_attname(definition->relid, column, false))));
}

char *
predicate_to_cstring(Node *predicate, Oid relid, const char *qualifier)
{
	List *context = deparse_context_for(qualifier != NULL ? qualifier : get_rel_name(relid), relid);
	int level = exact_output_begin();
	char *text = deparse_expression(predicate, context, qualifier != NULL, false);

	exact_output_end(level);
	return text;
}

/* DETACH PARTITION takes a trigger with FROM for that of a foreign key, and would leave it on the detached table. */
static bool
has_from_clause(const Definition *definition)
{
	return OidIsValid(definition->other_relid) && get_rel_relkind(definition->relid) != RELKIND_PARTITIONED_TABLE;
}

static void
write_columns(Parts *parts, const Definition *definition)
{
	for (int i = 0; i < definition->key_count; i++)
		write_column(parts, "key", definition, definition->keys[i]);
	write_column(parts, "starts", definition, definition->starts);
	write_column(parts, "ends", definition, definition->ends);
	if (definition->bounds != NULL)
		write_part(parts, "bounds", psprintf("%s::pg_catalog.text", quote_literal_cstr(definition->bounds)));
	write_column(parts, "amount", definition, definition->amount);
	write_column(parts, "expires", definition, definition->expires);
	write_column(parts, "limit", definition, definition->limit);
}

static char *
write_predicate(const Definition *definition)
{
	Node *predicate = definition->predicate;

	if (definition->is_derived)
		predicate = columns_to_fields(predicate, unconstify(Definition *, definition));
	return predicate_to_cstring(predicate, definition->relid, "new");
}

static char *
write_condition(const Definition *definition)
{
	Parts parts;

	initStringInfo(&parts.labels);
	initStringInfo(&parts.values);
	write_columns(&parts, definition);
	if (definition->capacity != 0)
		write_part(&parts,
				   "capacity",
				   psprintf("%s::resched.resources",
							quote_literal_cstr(resources_to_cstring(resources_from_datum(definition->capacity)))));
	if (OidIsValid(definition->other_relid) && !has_from_clause(definition))
		write_part(&parts, "from", regclass_literal(definition->other_relid));
	if (definition->public_load)
		write_part(&parts, "public", "true");
	if (definition->predicate != NULL)
		write_part(&parts, "predicate", write_predicate(definition));
	if (definition->is_derived && definition->deferrable)
		write_part(&parts, "deferrable", definition->deferred ? "true" : "false");
	if (definition->supply != NULL)
	{
		write_part(&parts, "supply", regclass_literal(definition->supply->relid));
		write_columns(&parts, definition->supply);
	}
	return psprintf("%s resched_internal.rule('%s'%s)",
					definition->is_derived ? "false AND" : "true OR",
					parts.labels.data,
					parts.values.data);
}

const char *
definition_timing(const Definition *definition)
{
	return definition->deferred ? " DEFERRABLE INITIALLY DEFERRED" : definition->deferrable ? " DEFERRABLE" : "";
}

char *
definition_command(const Definition *definition)
{
	Oid relid = definition->relid;

	if (definition->is_derived)
		return psprintf("CREATE TRIGGER %s AFTER DELETE ON %s FOR EACH STATEMENT WHEN (%s)"
						" EXECUTE FUNCTION resched_internal.guard_rows(%s)",
						quote_identifier(free_trigger_name(relid, makeObjectName(definition->name, NULL, "rule"))),
						qualified_name(relid),
						write_condition(definition),
						quote_literal_cstr(definition->token));
	return psprintf("CREATE CONSTRAINT TRIGGER %s AFTER INSERT OR UPDATE ON %s%s%s FOR EACH ROW"
					" WHEN (%s) EXECUTE FUNCTION resched_internal.%s(%s)",
					quote_identifier(definition->name),
					qualified_name(relid),
					has_from_clause(definition) ? psprintf(" FROM %s", qualified_name(definition->other_relid)) : "",
					definition_timing(definition),
					write_condition(definition),
					definition->is_limit_trigger ? "guard_limit" : "guard_rows",
					quote_literal_cstr(definition->token));
}

bool
definitions_agree(const Definition *a, const Definition *b)
{
	Definition like_a = *b;

	like_a.public_load = a->public_load;
	return a->relid == b->relid && a->other_relid == b->other_relid && a->deferrable == b->deferrable &&
		   a->deferred == b->deferred && strcmp(write_condition(a), write_condition(&like_a)) == 0;
}
