#nullable enable

namespace Cellmesh
{
    /// <summary>A type from <c>cellmesh codegen</c>. Two are equal if their contents are.</summary>
    public abstract class Data
    {
        /// <summary>Converts it to the value that is sent to the server.</summary>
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
        /// <summary>The call's name in the game.</summary>
        string Name { get; }

        /// <summary>The call's arguments.</summary>
        Value ToValue();

        /// <summary>Converts the server's reply to its generated type.</summary>
        TReply ReadReply(Value reply);
    }
}
