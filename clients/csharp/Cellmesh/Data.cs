#nullable enable

namespace Cellmesh
{
    /// <summary>A type from <c>cellmesh codegen</c>. Two are equal if their contents are.</summary>
    public abstract class Data
    {
        /// <summary>As it goes to the server.</summary>
        public abstract Value ToValue();

        /// <inheritdoc/>
        public sealed override bool Equals(object? obj) =>
            obj is Data other && GetType() == other.GetType() && ToValue().Equals(other.ToValue());

        /// <inheritdoc/>
        public sealed override int GetHashCode() => ToValue().GetHashCode();

        /// <inheritdoc/>
        public override string ToString() => ToValue().ToString();
    }

    /// <summary>A call from <c>cellmesh codegen</c>.</summary>
    /// <typeparam name="TReply">What the game answers.</typeparam>
    public interface ICall<out TReply>
    {
        /// <summary>As the game has it.</summary>
        string Name { get; }

        /// <summary>Its arguments.</summary>
        Value ToValue();

        /// <summary>Gives the reply its type.</summary>
        TReply ReadReply(Value reply);
    }
}
