#nullable enable

namespace Cellmesh.Wire
{
    using System.IO;

    internal abstract class Event
    {
        public static Event? Read(ProtoReader field)
        {
            Event? body = null;
            while (field.Next())
            {
                if (field.Number == 1) body = new Reply(field.Message);
                else if (field.Number == 2) body = new ServerCall(field.Message);
            }
            return body;
        }
    }

    internal sealed class Reply : Event
    {
        public readonly ulong Number;
        public readonly Value? Value;
        public readonly RefusalException? Refusal;

        public Reply(ProtoReader field)
        {
            while (field.Next())
            {
                if (field.Number == 1) Number = field.UInt64;
                else if (field.Number == 2) (Value, Refusal) = (Unpacker.Whole(field.Bytes), null);
                else if (field.Number == 3) (Value, Refusal) = (null, ReadRefusal(field.Message));
            }
            if (Value is null && Refusal is null) throw new InvalidDataException("a reply has no outcome");
        }

        private static RefusalException ReadRefusal(ProtoReader field)
        {
            var code = "";
            var reason = "";
            var cause = "";
            var detail = Value.Nil;
            var outcome = CallOutcome.Unknown;
            while (field.Next())
            {
                if (field.Number == 1) code = field.String;
                else if (field.Number == 2) reason = field.String;
                else if (field.Number == 3) cause = field.String;
                else if (field.Number == 4 && !field.Bytes.IsEmpty) detail = Unpacker.Whole(field.Bytes);
                else if (field.Number == 5) outcome = ToOutcome(field.UInt64);
            }
            return new RefusalException(code, reason, outcome, cause.Length == 0 ? null : cause, detail);
        }

        private static CallOutcome ToOutcome(ulong number) => number switch
        {
            1 => CallOutcome.Ran,
            2 => CallOutcome.NotRun,
            _ => CallOutcome.Unknown,
        };
    }

    internal sealed class ServerCall : Event
    {
        public readonly string Name = "";
        public readonly Value Args = Value.Nil;

        public ServerCall(ProtoReader field)
        {
            while (field.Next())
            {
                if (field.Number == 1) Name = field.String;
                else if (field.Number == 2) Args = Unpacker.Whole(field.Bytes);
            }
        }
    }
}
