"""The backend of an assistant with many customers. It keeps one secret, an admin's token, and no ids of Carrel's.

Set CARREL_URL, and CARREL_TOKEN to an admin's token, then: python examples/host_backend.py
"""

import httpx

from carrel.client import Client, ForbiddenError, NotFoundError, Session


def sign_in(admin: Client, customer: str) -> Client:
    """Act as the customer, who becomes a user on their first visit."""
    try:
        token = admin.create_user_token(customer, expires_in=3600)
    except NotFoundError:
        token = admin.add_user(customer)
    return Client(token=token["token"])


def start_conversation(customer: Client, matter: str, conversation: str) -> Session:
    """Both calls give what exists already, so this is safe to repeat."""
    case = customer.create_case("Lease review", external_id=matter, extra={"plan": "trial"})
    return customer.create_session(case_id=case["id"], external_id=conversation)


def ask(session: Session, question: str) -> None:
    """One turn. Its answer remembers the files as they were then, for `edit_next_question`."""
    session.add_message("user", question)
    token = session.create_token(name="drafter", read=["documents"], write=["drafts"], expires_in=600)
    answer = run_agent(token["token"], session.id, question)
    session.add_message("assistant", answer, metadata={"checkpoint": session.create_checkpoint()["id"]})


def run_agent(token: str, session_id: str, question: str) -> str:
    """This stands in for a model's loop, such as the one in openai_loop.py."""
    with Client(token=token) as agent:
        files = agent.session(session_id)
        files.write_file("drafts/letter.md", f"{question} {files.read_text('documents/lease.txt')}")
        try:
            files.delete_file("documents", recursive=True)
        except ForbiddenError as error:
            print("The agent's delete:", error.code)
    return "The letter is in drafts/letter.md."


def edit_next_question(session: Session, answer_id: str, conversation: str) -> Session:
    """Branch off after an answer. The first conversation stays as it is."""
    answer = next(message for message in session.list_messages() if message["id"] == answer_id)
    return session.fork(
        message_id=answer_id, checkpoint_id=answer["metadata"]["checkpoint"], external_id=conversation
    )


def show(session: Session, path: str) -> str:
    """A front end would put the link in its page. Fetching it takes no token."""
    url = session.create_link(path, expires_in=300)["url"]
    return httpx.get(url).raise_for_status().text


def main() -> None:
    with Client() as admin:
        with sign_in(admin, "customer-1042") as customer:
            session = start_conversation(customer, "matter-7", "chat-1")
            session.upload("documents/lease.txt", b"Notice is 60 days.")
            ask(session, "Give notice.")
            first_answer = list(session.list_messages())[-1]
            ask(session, "Be firmer.")

            branch = edit_next_question(session, first_answer["id"], "chat-2")
            print("Original:", show(session, "drafts/letter.md"))
            print("Fork:", show(branch, "drafts/letter.md"))
            print("Messages in the fork:", len(list(branch.list_messages())))

        print("Erased:", admin.remove_user("customer-1042", erase=True)["name"])


if __name__ == "__main__":
    main()
