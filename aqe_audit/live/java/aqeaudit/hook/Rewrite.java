package aqeaudit.hook;

import java.util.Random;
import org.apache.spark.sql.catalyst.expressions.AttributeReference;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.expressions.SubqueryExpression;
import org.apache.spark.sql.catalyst.plans.QueryPlan;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.trees.TreeNode;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.NumericType;
import scala.runtime.AbstractFunction1;

/** Puts a template in the place of some expressions of an analysed plan. worker/rewriting.py has the templates. */
public final class Rewrite extends AbstractFunction1 {
    private String classes;
    private Expression template;
    private boolean inArguments;
    private long seed;

    /**
     * In the template, the column `x` stands for what it replaces, which must then be a double. The
     * column `weight` is between 1 and 2, and differs between two expressions and two seeds.
     */
    public static Object of(TreeNode plan, String classes, Expression template, boolean inArguments, long seed) {
        Rewrite rewrite = new Rewrite();
        rewrite.classes = classes;
        rewrite.template = template;
        rewrite.inArguments = inArguments;
        rewrite.seed = seed;
        return rewrite.apply(plan);
    }

    public Object apply(Object original) {
        TreeNode node = ((TreeNode) original).mapChildren(this);
        if (node instanceof QueryPlan) return ((QueryPlan) node).mapExpressions(this);
        if (node instanceof SubqueryExpression) {
            SubqueryExpression subquery = (SubqueryExpression) node;
            return subquery.withNewPlan((LogicalPlan) apply(subquery.plan()));
        }
        Expression expression = (Expression) node;
        if (!Trees.nameOf(expression).matches(classes)) return expression;
        if (template.references().isEmpty()) return template;
        if (!expression.dataType().equals(DataTypes.DoubleType)) return expression;
        final double weight = 1 + new Random(seed * 1000003 + expression.semanticHash() * 7919L).nextDouble();
        if (!inArguments) return filled(template, expression, weight);
        final Expression outer = template;
        return ((TreeNode) expression).mapChildren(new AbstractFunction1() {
            public Object apply(Object argument) {
                Expression x = (Expression) argument;
                return x.dataType() instanceof NumericType ? Rewrite.filled(outer, x, weight) : x;
            }
        });
    }

    static Object filled(Expression template, final Expression x, final double weight) {
        if (template instanceof AttributeReference) {
            boolean isX = ((AttributeReference) template).name().equals("x");
            return isX ? x : (Expression) new Literal(Double.valueOf(weight), DataTypes.DoubleType);
        }
        return ((TreeNode) template).mapChildren(new AbstractFunction1() {
            public Object apply(Object child) {
                return Rewrite.filled((Expression) child, x, weight);
            }
        });
    }
}
