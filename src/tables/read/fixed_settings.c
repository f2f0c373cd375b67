/*
 * fixed_settings.c
 *	  The session's settings that an immutable expression can follow.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/bytea.h"
#include "utils/float.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "tables/read/fixed_settings.h"
#include "util/catalog.h"

/* The zone is the first of two arguments, or the last of three. */
static bool
takes_zone(Oid function, void *unused)
{
#if PG_VERSION_NUM >= 160000
	if (function == F_DATE_ADD_TIMESTAMPTZ_INTERVAL_TEXT || function == F_DATE_SUBTRACT_TIMESTAMPTZ_INTERVAL_TEXT)
		return true;
#endif
	return function == F_TIMEZONE_TEXT_TIMESTAMP || function == F_TIMEZONE_TEXT_TIMESTAMPTZ ||
		   function == F_TIMEZONE_TEXT_TIMETZ || function == F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT;
}

static bool
names_one_zone(const Node *call)
{
	const List *args = IsA(call, FuncExpr) ? ((const FuncExpr *) call)->args : ((const OpExpr *) call)->args;
	const Const *zone = list_length(args) == 2 ? linitial(args) : llast(args);
	const char *name = IsA(zone, Const) && !zone->constisnull ? TextDatumGetCString(zone->constvalue) : "";

	return strchr(name, '/') != NULL || pg_strcasecmp(name, "UTC") == 0;
}

static bool
counts_local_months(Oid function, void *unused)
{
	return function == F_AGE_TIMESTAMPTZ_TIMESTAMPTZ;
}

/* From PostgreSQL 18 on, an abbreviation is first looked up in the session's own zone. */
static bool
follows_zone(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	if (check_functions_in_node(node, counts_local_months, unused))
		return true;
	if ((IsA(node, FuncExpr) || IsA(node, OpExpr)) && check_functions_in_node(node, takes_zone, unused) &&
		!names_one_zone(node))
		return true;
	return expression_tree_walker(node, follows_zone, unused);
}

static bool
has_one_text(Oid type)
{
	char category;
	bool is_preferred;

	get_type_category_preferred(type, &category, &is_preferred);
	return category == TYPCATEGORY_STRING || type == INT2OID || type == INT4OID || type == INT8OID ||
		   type == NUMERICOID || type == UUIDOID || type == JSONBOID;
}

/* xpath() returns a number as the text of a float. */
static bool
writes_text_inside(Oid function, void *unused)
{
	return function == F_QUOTE_IDENT || function == F_XPATH_TEXT_XML || function == F_XPATH_TEXT_XML__TEXT;
}

static bool
writes_text(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	if (IsA(node, CoerceViaIO) && !has_one_text(exprType((Node *) ((CoerceViaIO *) node)->arg)))
		return true;
	if ((IsA(node, FuncExpr) || IsA(node, OpExpr)) &&
		(exprType(node) == CSTRINGOID || check_functions_in_node(node, writes_text_inside, unused)))
		return true;
	return expression_tree_walker(node, writes_text, unused);
}

bool
expression_follows_settings(Node *expression)
{
	return writes_text(expression, NULL) || follows_zone(expression, NULL);
}

/* Those that are cheap to test are fixed for any expression. */
void
settings_fix(Node *expression, bool calls_user_code)
{
	bool has_zone = follows_zone(expression, NULL);

	if (bytea_output != BYTEA_OUTPUT_HEX)
		set_for_now("bytea_output", "hex");
	if (extra_float_digits < 1)
		set_for_now("extra_float_digits", "1");
	if (quote_all_identifiers)
		set_for_now("quote_all_identifiers", "off");
#if PG_VERSION_NUM < 150000
	/* Later versions know that the text of an interval is not immutable. */
	if (IntervalStyle != INTSTYLE_POSTGRES)
		set_for_now("intervalstyle", "postgres");
#endif

	/* Setting it reads a file. */
	if ((has_zone || calls_user_code) &&
		strcmp(GetConfigOption("timezone_abbreviations", false, false), "Default") != 0)
		set_for_now("timezone_abbreviations", "Default");
	if (has_zone)
		set_for_now("timezone", "UTC");
}
