/*
 * partial_index.c
 *	  Which rows an index may leave out.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "tables/read/table_desc.h"

bool
node_is_column(const Node *node, AttrNumber attnum)
{
	while (IsA(node, RelabelType))
		node = (const Node *) ((const RelabelType *) node)->arg;
	return IsA(node, Var) && ((const Var *) node)->varattno == attnum;
}

/* Rows and arrays can hold types whose comparison a later command changes. */
static bool
is_plain_type(Oid type)
{
	Oid base = getBaseType(type);

	return type_is_enum(base) ||
		   (base < FirstNormalObjectId && get_typtype(base) == TYPTYPE_BASE && !type_is_array(base));
}

static bool
is_comparison(Oid opno)
{
	return opno < FirstNormalObjectId && get_op_index_interpretation(opno) != NIL;
}

/* Such as from integer to numeric.  A stored predicate has these written out. */
static bool
is_widening(const FuncExpr *call)
{
	Oid function;

	return call->funcid < FirstNormalObjectId && list_length(call->args) == 1 &&
		   find_coercion_pathway(call->funcresulttype, exprType(linitial(call->args)), COERCION_IMPLICIT, &function) ==
			   COERCION_PATH_FUNC &&
		   function == call->funcid;
}

static bool
is_plain_node(const Node *node)
{
	switch (nodeTag(node))
	{
		case T_List:
		case T_Const:
		case T_BoolExpr:
		case T_NullTest:
		case T_BooleanTest:
		case T_CoalesceExpr:
		case T_RelabelType:
		case T_ArrayExpr:
		case T_ArrayCoerceExpr:
		case T_CaseTestExpr:
			return true;
		case T_Var:
			return is_plain_type(((const Var *) node)->vartype);
		case T_OpExpr:
		case T_DistinctExpr:
			return is_comparison(((const OpExpr *) node)->opno);
		case T_ScalarArrayOpExpr:
			return is_comparison(((const ScalarArrayOpExpr *) node)->opno);
		case T_FuncExpr:
			return is_widening((const FuncExpr *) node);
		default:
			return false;
	}
}

static bool
has_other_node(Node *node, void *unused)
{
	return node != NULL && (!is_plain_node(node) || expression_tree_walker(node, has_other_node, unused));
}

/*
 * An index keeps the answer that a row got when it was written, under its writer's settings.  Replacing a function
 * would change the guard's answer but not the index's, and a row that counts could then be missed.
 */
bool
predicate_can_be_indexed(Node *expression)
{
	return expression != NULL && !has_other_node(expression, NULL);
}

/* Is it "(start <= end) IS NOT FALSE"?  That leaves out only rows which hold nothing. */
static bool
is_window_order_test(const Node *node, const WindowColumns *window, const Leaf *leaf)
{
	const BooleanTest *test = (const BooleanTest *) node;
	const OpExpr *comparison;

	if (window->end == NO_COLUMN || !IsA(node, BooleanTest) || test->booltesttype != IS_NOT_FALSE ||
		!is_opclause(test->arg))
		return false;
	comparison = (const OpExpr *) test->arg;
	return comparison->opno < FirstNormalObjectId && strcmp(get_opname(comparison->opno), "<=") == 0 &&
		   node_is_column(linitial(comparison->args), leaf->attnums[window->start]) &&
		   node_is_column(lsecond(comparison->args), leaf->attnums[window->end]);
}

/* The relcache's copy has had its calls folded into constants. */
static Node *
condition_as_written(Relation index)
{
	bool isnull;

	return stringToNode(
		TextDatumGetCString(SysCacheGetAttr(INDEXRELID, index->rd_indextuple, Anum_pg_index_indpred, &isnull)));
}

Coverage
index_coverage(Relation index, const TableDesc *desc, const Leaf *leaf)
{
	List *conditions = RelationGetIndexPredicate(index);
	List *others = NIL;

	if (desc->rarely_false != NO_COLUMN && list_length(conditions) == 1 && is_notclause(linitial(conditions)) &&
		node_is_column((const Node *) get_notclausearg(linitial(conditions)), leaf->attnums[desc->rarely_false]))
		return COVERS_RARE_ROWS;
	foreach_ptr (Node, condition, conditions)
		if (!is_window_order_test(condition, &desc->window, leaf))
			others = lappend(others, condition);
	if (others == NIL)
		return COVERS_ALL_ROWS;
	if (predicate_can_be_indexed(desc->predicate) && predicate_can_be_indexed(condition_as_written(index)) &&
		predicate_implied_by(others, leaf->predicate->qual, false))
		return COVERS_COUNTED_ROWS;
	return COVERS_TOO_FEW;
}
